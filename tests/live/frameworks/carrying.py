"""A change is carried on without the app. The app itself is then the judge: given the new replies, it must send the
very requests that Baton has worked out."""

import json
from dataclasses import replace
from pathlib import Path

from cases import Case
from harness import expect, while_running
from model import Json, Model, Request, Step
from trial import Trial

MARK = 'Also: "l\'été", in short'  # It needs escapes in JSON and in Python.


def reworded(text: str) -> str:
    """A name, a choice and a written tool call stay as they are, since they decide the route."""
    if text.startswith("{"):
        return json.dumps({key: reworded(it) if isinstance(it, str) else it for key, it in json.loads(text).items()})
    return f"{text}\n{MARK}" if len(text.split()) > 3 and "Action Input" not in text else text


class SecondThoughts(Model):
    """Once `recorded` is set, it answers each request like the recorded one that is nearest, in other words."""

    recorded: list[Request] | None = None

    def take(self, route: str, request: Json) -> Step | None:
        if self.recorded is None:
            return super().take(route, request)
        said = json.dumps({key: value for key, value in request.items() if key != "tools"})
        nearest = min(self.recorded, key=lambda it: len(set(it.body.split()) ^ set(said.split())))
        self.recorded.remove(nearest)
        step = next(step for step in self.steps if step.id == nearest.step)
        return replace(step, id=f"{step.id}_again", text=reworded(step.text))


def carries(case: Case, binary: Path) -> None:
    trial = Trial(binary, replace(case, name=f"carry-{case.name}"))
    with SecondThoughts(case.steps) as model:
        with trial.start("run", model, "proxy", "--upstream", model.url) as process:
            for _ in while_running(process):
                pass
        handoffs = trial.ended_well("run", process, model)
        received = {sender for handoff in handoffs for sender in handoff["inputs"]}
        quoted = [it["id"] for it in handoffs if it["id"] in received and reworded(it["raw"]) != it["raw"]]
        for start in dict.fromkeys(["h1", *quoted[:1]]):
            model.recorded = list(model.requests)
            trial.baton("fork", "run.jsonl", start)
            trial.baton("resume", "run.jsonl")
            asked = len(case.steps) - len(model.recorded)
            expect(asked > 1 or start not in quoted, f"the new reply of {start} reached no later call")
            trial.baton("save", "run.jsonl", f"{start}.json")
            trial.baton("test", f"{start}.json", "--", *trial.app)
