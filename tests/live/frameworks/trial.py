"""Runs a case's app under Baton, and compares the session with the script."""

import json
import shutil
import subprocess
from contextlib import AbstractContextManager
from pathlib import Path

from cases import Case
from harness import ENVS, HERE, Home, expect, install
from model import Json, Model, Step


class Trial(Home):
    def __init__(self, binary: Path, case: Case) -> None:
        install(case.env)
        super().__init__(binary, case.name)
        self.case = case
        shutil.copytree(HERE / "apps", self.folder, dirs_exist_ok=True)
        if case.env == "node":
            (self.folder / "node_modules").symlink_to(ENVS / "node/node_modules")
        self.app = ["node" if case.env == "node" else str(ENVS / case.env / "bin/python"), *case.app.split()]

    def start(self, name: str, model: Model, *words: str) -> AbstractContextManager[subprocess.Popen[bytes]]:
        """`words` are Baton's command and its flags."""
        # The proxy replaces these. If it missed one, the app would still stay on this machine.
        self.variables["OPENAI_BASE_URL"] = f"{model.url}/v1"
        self.variables["ANTHROPIC_BASE_URL"] = self.variables["GOOGLE_GEMINI_BASE_URL"] = model.url
        return self.running(name, self.binary, *words, "--headless", "--session", f"{name}.jsonl", "--", *self.app)

    def ended_well(self, name: str, process: subprocess.Popen[bytes], model: Model) -> list[Json]:
        """Checks how a run ended and what the model was asked, and returns the handoffs."""
        printed = (self.folder / f"{name}.log").read_text()
        expect(process.returncode == 0, f"the {name} run exited {process.returncode}:\n{printed[-3000:]}")
        asked = [request.step for request in model.requests]
        once_each = sorted(map(str, asked)) == sorted(step.id for step in self.case.steps)
        expect(once_each, f"the {name} run did not ask for each step once: {asked}")
        expect(len({request.body for request in model.requests}) == len(asked), "a request reached the model twice")
        routes = {request.route for request in model.requests}
        expect(routes == {self.case.route}, f"the model was called at {routes}")
        report = self.show(f"{name}.jsonl")
        faults = [finding for finding in report["findings"] if finding["level"] == "fault"]
        expect(not faults, f"the {name} run is healthy, and has faults: {faults}")
        handoffs = report["handoffs"]
        for handoff in handoffs:
            expect(
                handoff["verdict"] == "pass", f"{handoff['id']} of the {name} run does not pass: {handoff['checks']}"
            )
        return handoffs


def check_graph(steps: list[Step], handoffs: list[Json]) -> None:
    """Finds each step's handoff by its scripted reply, and compares its agent, prompt and links with the script's."""
    expect(len(handoffs) == len(steps), f"{len(steps)} calls made {len(handoffs)} handoffs")
    made: dict[str, Json] = {}
    for step in steps:
        found = [one for one in handoffs if is_reply(step, one["payload"]) and one not in made.values()]
        expect(found, f"no handoff holds the reply of step {step.id}")
        made[step.id] = found[0]

    names = {step.agent: made[step.id]["from"] for step in steps}
    expect(len(set(names.values())) == len(names), f"different agents share a name: {names}")
    wrong = []
    for step in steps:
        handoff = made[step.id]
        name = names[step.agent] if step.agent.startswith("?") else step.agent.lower().replace(" ", "_")
        senders = sorted(made[sender]["id"] for sender in step.after.split())
        receivers = sorted({names[later.agent] for later in steps if step.id in later.after.split()} - {name})
        if handoff["from"] != name:
            wrong.append(f"{handoff['id']} is from {handoff['from']}, not {name}")
        if step.when not in json.dumps(handoff["prompt"]):
            wrong.append(f"the prompt of {handoff['id']} lacks {step.when!r}")
        if sorted(handoff["inputs"]) != senders:
            wrong.append(f"{handoff['id']} has the inputs {handoff['inputs']}, not {senders}")
        if sorted(handoff["to"]) != receivers:
            wrong.append(f"{handoff['id']} goes to {handoff['to']}, not {receivers}")
    expect(not wrong, "the graph is wrong: " + "; ".join(wrong))


def is_reply(step: Step, payload: Json) -> bool:
    calls = [(call["name"], call["arguments"]) for call in payload.get("tool_calls", [])]
    return payload.get("text") == step.text and calls == ([step.call] if step.call else [])
