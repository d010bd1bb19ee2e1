"""What `baton export` writes opens in a real Phoenix, and Baton reads it as the same run."""

import json
from itertools import count, takewhile
from pathlib import Path

from harness import Home, expect
from listen import TRACED, listens
from model import Json
from phoenix_server import phoenix, send

APPS = ["listen-pydantic-ai", "listen-openai-agents", "listen-supervisor-openllmetry"]

# A trace does not hold a pipeline's inputs, retries and decisions. It does hold these of each handoff.
KEPT = ["id", "from", "inputs", "prompt", "raw", "payload", "checksum", "verdict", "checks", "model", "usage"]


def opens_in_phoenix(binary: Path) -> None:
    home = Home(binary, "phoenix")
    home.baton("run", "researcher-writer", "--session", "pipeline.jsonl")
    for name in APPS:
        listens(TRACED[name], binary).rename(home.folder / f"{name}.jsonl")
    with phoenix(home) as url:
        for name in ["pipeline", *APPS]:
            report = home.show(f"{name}.jsonl")
            for form in ["otlp", "otlp-proto"]:
                file = f"{name}.{form}"
                home.baton("export", f"{name}.jsonl", "--format", form, "--output", file)
                home.baton("import", file, "--session", f"{file}.jsonl")
                check_same_run(file, home.show(f"{file}.jsonl"), report)
            written = json.loads((home.folder / f"{name}.otlp").read_text())
            total = sum(len(scope["spans"]) for part in written["resourceSpans"] for scope in part["scopeSpans"])
            spans = send(url, name, (home.folder / f"{name}.otlp-proto").read_bytes(), total)
            check_spans(name, spans, report["handoffs"])


def same(what: str, got: object, wanted: object) -> None:
    expect(got == wanted, f"{what}: {got} in place of {wanted}")


def check_same_run(file: str, again: Json, report: Json) -> None:
    is_an_apps = "imported" in report
    same(f"the handoffs of {file}", len(again["handoffs"]), len(report["handoffs"]))
    for got, wanted in zip(again["handoffs"], report["handoffs"], strict=True):
        for key in wanted if is_an_apps else KEPT:
            same(f"{key} of {wanted['id']} in {file}", got.get(key), wanted[key])
    for key in report.keys() - {"file"} if is_an_apps else ["pipeline", "status", "output", "findings"]:
        same(f"{key} in {file}", again.get(key), report[key])


def listed(attributes: Json, name: str) -> list[Json]:
    """Phoenix spells a list as name.0.key, name.1.key and so on."""
    starts = (f"{name}.{place}." for place in count())
    items = ({key.removeprefix(at): it for key, it in attributes.items() if key.startswith(at)} for at in starts)
    return list(takewhile(bool, items))


def calls_in(message: Json) -> list[Json]:
    return [
        {"name": call["tool_call.function.name"], "arguments": json.loads(call["tool_call.function.arguments"])}
        for call in listed(message, "message.tool_calls")
    ]


def check_spans(name: str, spans: list[Json], handoffs: list[Json]) -> None:
    """Compares the attributes that Phoenix works out and shows, not those that Baton wrote."""
    agents = {span["context"]["span_id"]: span["name"] for span in spans if span["span_kind"] == "AGENT"}
    calls = {span["attributes"]["baton.handoff"]: span for span in spans if span["span_kind"] == "LLM"}
    same(f"the LLM spans of {name}", sorted(calls), sorted(handoff["id"] for handoff in handoffs))
    asked: Json = {}
    told: Json = {}
    for handoff in handoffs:
        span, of = calls[handoff["id"]], f"of {handoff['id']} of {name} in Phoenix"
        shown, usage = span["attributes"], handoff["usage"]
        prompt, replies = listed(shown, "llm.input_messages"), listed(shown, "llm.output_messages")
        same(f"the agent {of}", agents.get(span["parent_id"]), f"invoke_agent {handoff['from']}")
        same(f"the model {of}", shown.get("llm.model_name"), handoff["model"])
        tokens = [shown.get("llm.token_count.prompt"), shown.get("llm.token_count.completion")]
        same(f"the tokens {of}", tokens, [usage["input_tokens"], usage["output_tokens"]])
        messages = [{"role": it["message.role"], "content": it.get("message.content", "")} for it in prompt]
        same(f"the prompt {of}", messages, handoff["prompt"])
        said = [(it.get("message.content", ""), calls_in(it)) for it in replies]
        same(f"the reply {of}", said, [(handoff["raw"], handoff["payload"].get("tool_calls", []))])
        for call in listed(replies[0], "message.tool_calls"):
            asked[call["tool_call.id"]] = (span["parent_id"], call["tool_call.function.name"])
        told |= {it["message.tool_call_id"]: it["message.content"] for it in prompt if it["message.role"] == "tool"}

    tools = [(span["parent_id"], span["attributes"]) for span in spans if span["span_kind"] == "TOOL"]
    ran = sorted((agent, shown.get("tool.name"), shown.get("output.value")) for agent, shown in tools)
    same(f"the tools of {name} in Phoenix", ran, sorted((*asked[key], told[key]) for key in asked if key in told))
    expect(ran or name not in APPS, f"Phoenix shows no tool of {name}")
