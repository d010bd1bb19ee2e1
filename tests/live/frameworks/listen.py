"""An instrumented app sends its spans to `baton listen`."""

from dataclasses import replace
from pathlib import Path

from cases import CASES, Case
from harness import expect, while_running
from model import USAGE, Model
from trial import Trial, check_graph


def traced(name: str, like: str, instrumentation: str, **agents: str) -> tuple[str, Case]:
    """Spans state every agent's name. `agents` has those that the traffic gives another name."""
    case = next(case for case in CASES if case.name == like)
    steps = [replace(step, agent=agents.get(step.agent, step.agent.lstrip("?"))) for step in case.steps]
    return name, replace(case, name=name, app=f"traced.py {instrumentation} {case.app}", steps=steps)


TRACED = dict(
    [
        traced("listen-pydantic-ai", "pydantic-ai", "pydantic-ai", parse_receipt="receipt_extractor"),
        traced("listen-openai-agents", "openai-agents", "openinference-agents"),
        traced("listen-supervisor-openinference", "langgraph-supervisor", "openinference-langchain"),
        traced("listen-supervisor-openllmetry", "langgraph-supervisor", "openllmetry-langchain"),
        traced("listen-fanout-openinference", "langgraph-fanout", "openinference-langchain"),
        traced("listen-fanout-openllmetry", "langgraph-fanout", "openllmetry-langchain"),
        traced("listen-agent-framework", "agent-framework", "agent-framework"),
        traced("listen-adk", "adk-gemini", "adk"),
    ]
)


def listens(case: Case, binary: Path) -> Path:
    """Returns the session."""
    trial = Trial(binary, case)
    with Model(case.steps) as model, trial.start("heard", model, "listen") as process:
        for _ in while_running(process):
            pass
    handoffs = trial.ended_well("heard", process, model)
    check_graph(case.steps, handoffs)
    totals = trial.show("heard.jsonl")["totals"]
    expect(totals["calls"] == len(case.steps), f"{len(case.steps)} calls are counted as {totals['calls']}")
    for kind, tokens in USAGE.items():
        counts = [handoff["usage"][kind] for handoff in handoffs]
        expect(set(counts) == {tokens}, f"each call used {tokens} {kind}, not {counts}")
        expect(totals["usage"][kind] == sum(counts), f"{counts} {kind} add up to {totals['usage'][kind]}")
    return trial.folder / "heard.jsonl"
