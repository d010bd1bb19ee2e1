"""Runs real agent frameworks through `baton proxy`, against a loopback model with scripted replies.

    python3 tests/live/frameworks/run.py [NAME...]

A NAME is a case or its start, such as crewai. It needs Python 3.11, Node.js 20 and a Unix.

BATON            The binary to test. By default cargo builds it.
BATON_LIVE_ENVS  Where the frameworks are installed, and each case leaves its sessions. By default target/live.
"""

import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cases import CASES, Case
from model import Json, Model, Step

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
ENVS = Path(os.environ.get("BATON_LIVE_ENVS", ROOT / "target/live")).resolve()

HOLD_SECONDS = 5  # Each app gives its client a timeout of 2.
PATIENCE_SECONDS = 180

# Apps inherit only PATH, so no real key or address reaches them.
APP_VARIABLES = {
    "USER": "tester",
    "OPENAI_API_KEY": "sk-loopback",
    "ANTHROPIC_API_KEY": "sk-loopback",
    "GOOGLE_API_KEY": "loopback",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LANGSMITH_TRACING": "false",
    "DO_NOT_TRACK": "1",
}


class Failure(Exception):
    pass


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


def call(*command: str | Path, **options: Any) -> str:
    words = " ".join(map(str, command))
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(f"cannot run `{words}`: {error}") from error
    expect(done.returncode == 0, f"`{words}` exited {done.returncode}:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout


def install(env: str) -> None:
    folder = ENVS / env
    pins = HERE / ("package-lock.json" if env == "node" else f"requirements/{env}.txt")
    installed = ENVS / f"{env}.pins"
    expect(env != "node" or shutil.which("node"), "this case needs Node.js, and node is not on PATH")
    if folder.exists() and installed.exists() and installed.read_bytes() == pins.read_bytes():
        return
    print(f"installing {pins.name} in {folder}", file=sys.stderr)
    installed.unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    if env == "node":
        shutil.copy(HERE / "package.json", folder)
        shutil.copy(pins, folder)
        call("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", cwd=folder)
    else:
        call(sys.executable, "-m", "venv", "--clear", folder)
        call(folder / "bin/python", "-m", "pip", "install", "--quiet", "--no-deps", "-r", pins)
    shutil.copy(pins, installed)


class Trial:
    """One case, in a folder of its own that is also the app's home."""

    def __init__(self, binary: Path, case: Case) -> None:
        self.binary = binary
        self.case = case
        self.folder = ENVS / "runs" / case.name
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        self.variables = {**APP_VARIABLES, "PATH": os.environ["PATH"], "HOME": str(self.folder)}
        file, *arguments = case.app.split()
        shutil.copy(HERE / "apps" / file, self.folder)
        if case.env == "node":
            (self.folder / "node_modules").symlink_to(ENVS / "node/node_modules")
        self.app = ["node" if case.env == "node" else str(ENVS / case.env / "bin/python"), file, *arguments]

    def baton(self, *arguments: str) -> str:
        return call(self.binary, *arguments, cwd=self.folder, env=self.variables, timeout=PATIENCE_SECONDS)

    @contextmanager
    def proxy(self, name: str, model: Model, *flags: str) -> Iterator[subprocess.Popen[bytes]]:
        command = [self.binary, "proxy", "--headless", "--session", f"{name}.jsonl", "--upstream", model.url, *flags]
        # Baton replaces these. If it missed one, the app would still stay on this machine.
        self.variables["OPENAI_BASE_URL"] = f"{model.url}/v1"
        self.variables["ANTHROPIC_BASE_URL"] = self.variables["GOOGLE_GEMINI_BASE_URL"] = model.url
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                [*command, "--", *self.app],
                cwd=self.folder,
                env=self.variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            if process.poll() is None:
                process.send_signal(signal.SIGTERM)  # Baton ends its app.
                process.wait()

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
        report = json.loads(self.baton("show", f"{name}.jsonl", "--json"))
        faults = [finding for finding in report["findings"] if finding["level"] == "fault"]
        expect(not faults, f"the {name} run is healthy, and has faults: {faults}")
        handoffs = report["handoffs"]
        for handoff in handoffs:
            expect(
                handoff["verdict"] == "pass", f"{handoff['id']} of the {name} run does not pass: {handoff['checks']}"
            )
        return handoffs

    def times_out(self) -> None:
        """Surviving a hold proves something only if the client does give up on a silence that long."""
        with Model([], silent=True) as model, self.proxy("silent", model) as process:
            for _ in while_running(process):
                if not model.hung_up_after.empty():
                    break
            try:
                waited = model.hung_up_after.get(timeout=2)
            except queue.Empty:
                raise Failure("the app ended without a call: see silent.log") from None
            expect(1 < waited < HOLD_SECONDS - 1, f"the client gave up on a silent model after {waited:.1f} s, not 2")

    def records(self) -> None:
        with Model(self.case.steps) as model, self.proxy("plain", model) as process:
            for _ in while_running(process):
                pass
        check_graph(self.case.steps, self.ended_well("plain", process, model))

    def holds_and_edits(self) -> None:
        old, new = self.case.edit
        edited = None
        with Model(self.case.steps) as model, self.proxy("held", model, "--break", self.case.hold) as process:
            for _ in while_running(process):
                for hold in self.waiting() if (self.folder / "held.jsonl").exists() else []:
                    payload = json.dumps(hold["payload"])
                    if edited or old not in payload:
                        self.baton("review", "approve", "held.jsonl", hold["id"])
                        continue
                    time.sleep(HOLD_SECONDS)
                    still = process.poll() is None and hold["id"] in [other["id"] for other in self.waiting()]
                    expect(still, f"{hold['id']} did not stay held for {HOLD_SECONDS} s: see held.log")
                    early = any(request.step == self.case.receiver for request in model.requests)
                    expect(not early, f"the receiver was called while {hold['id']} was held")
                    (self.folder / "edit.json").write_text(payload.replace(old, new))
                    self.baton("review", "approve", "held.jsonl", hold["id"], "--payload", "edit.json")
                    edited = hold["id"]
        handoffs = self.ended_well("held", process, model)
        expect(edited, f"--break {self.case.hold} held nothing that says {old!r}")
        got = next(request.body for request in model.requests if request.step == self.case.receiver)
        expect(new in got and old not in got, f"the receiver did not get {new!r} for {old!r}: {got}")
        edits = [handoff for handoff in handoffs if handoff["replaces"] == edited]
        expect(len(edits) == 1 and new in json.dumps(edits[0]["payload"]), f"no edit replaces {edited}")
        expect(any(edits[0]["id"] in handoff["inputs"] for handoff in handoffs), "no call comes from the edit")

    def waiting(self) -> list[Json]:
        return json.loads(self.baton("review", "list", "held.jsonl", "--json"))

    def replays(self) -> None:
        """Every model has been stopped by now."""
        self.baton("save", "held.jsonl", "fixture.json")
        expect(self.case.edit[1] in (self.folder / "fixture.json").read_text(), "the fixture lacks the edit")
        report = json.loads(self.baton("test", "fixture.json", "--json", "--", *self.app))
        expect(report["passed"] == 1, f"the fixture was not replayed: {report}")


def while_running(process: subprocess.Popen[bytes]) -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None:
        expect(time.monotonic() < deadline, f"the app still runs after {PATIENCE_SECONDS} s")
        yield
        time.sleep(0.2)


def check_graph(steps: list[Step], handoffs: list[Json]) -> None:
    """Finds each step's handoff by its scripted reply, and compares the agents and the links with the script's."""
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
        if sorted(handoff["inputs"]) != senders:
            wrong.append(f"{handoff['id']} has the inputs {handoff['inputs']}, not {senders}")
        if sorted(handoff["to"]) != receivers:
            wrong.append(f"{handoff['id']} goes to {handoff['to']}, not {receivers}")
    expect(not wrong, "the graph of plain.jsonl is wrong: " + "; ".join(wrong))


def is_reply(step: Step, payload: Json) -> bool:
    calls = [(call["name"], call["arguments"]) for call in payload.get("tool_calls", [])]
    return payload.get("text") == step.text and calls == ([step.call] if step.call else [])


def build() -> Path:
    if binary := os.environ.get("BATON"):
        return Path(shutil.which(binary) or binary).resolve()
    call("cargo", "build", "--bin", "baton", "--target-dir", "target", cwd=ROOT)
    return ROOT / "target/debug/baton"


def main(names: list[str]) -> int:
    for name in names:
        known = any(case.name.startswith(name) for case in CASES)
        expect(known, f"no case is named {name}. There are: {', '.join(case.name for case in CASES)}")
    binary = build()
    failed = False
    for case in CASES:
        if names and not case.name.startswith(tuple(names)):
            continue
        began = time.monotonic()
        try:
            install(case.env)
            trial = Trial(binary, case)
            trial.times_out()
            trial.records()
            trial.holds_and_edits()
            trial.replays()
            print(f"ok    {case.name} ({time.monotonic() - began:.0f} s)", flush=True)
        except Failure as failure:
            failed = True
            print(f"FAIL  {case.name}: {failure}", flush=True)
    if failed:
        print(f"Sessions and logs are in {ENVS / 'runs'}", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except Failure as failure:
        sys.exit(str(failure))
