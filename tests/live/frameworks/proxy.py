"""An app is recorded, held, edited and replayed through `baton proxy`."""

import json
import queue
import subprocess
import time
from contextlib import AbstractContextManager
from pathlib import Path

from cases import Case
from harness import Failure, expect, while_running
from model import Json, Model
from trial import Trial, check_graph

HOLD_SECONDS = 5  # Each app gives its client a timeout of 2.


class ProxyTrial(Trial):
    def proxy(self, name: str, model: Model, *flags: str) -> AbstractContextManager[subprocess.Popen[bytes]]:
        return self.start(name, model, "proxy", "--upstream", model.url, *flags)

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


def proxies(case: Case, binary: Path) -> None:
    trial = ProxyTrial(binary, case)
    trial.times_out()
    trial.records()
    trial.holds_and_edits()
    trial.replays()
