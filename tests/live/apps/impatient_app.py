"""A triage -> specialist handoff on a bare client that gives up after a second of silence and never retries.

Usage: impatient_app.py anthropic|chat|responses|langchain [--stream]
"""

import asyncio
import os
import sys
from collections.abc import Callable
from typing import Any

from loopback import confine

confine(os.environ.get("ANTHROPIC_BASE_URL", ""))
confine(os.environ.get("OPENAI_BASE_URL", ""))

QUESTION = [{"role": "user", "content": "I was charged twice for order 1234."}]
TOOL = "transfer_to_billing"
SCHEMA = {"type": "object", "properties": {}}
IMPATIENT: dict[str, Any] = {"timeout": 1, "max_retries": 0}

# Takes the system prompt, whether to offer the tool and whether to stream. Gives the text and the tools called.
Ask = Callable[[str, bool, bool], tuple[str, list[str]]]


def anthropic(system: str, offers: bool, streams: bool) -> tuple[str, list[str]]:
    from anthropic import Anthropic

    messages = Anthropic(api_key="dummy", **IMPATIENT).messages
    tools = [{"name": TOOL, "input_schema": SCHEMA}] * offers
    request: dict[str, Any] = {"model": "mock", "max_tokens": 200, "system": system, "messages": QUESTION, "tools": tools}
    if streams:
        with messages.stream(**request) as stream:
            blocks = stream.get_final_message().content
    else:
        blocks = messages.create(**request).content
    return "".join(it.text for it in blocks if it.type == "text"), [it.name for it in blocks if it.type == "tool_use"]


def chat(system: str, offers: bool, streams: bool) -> tuple[str, list[str]]:
    from openai import OpenAI

    completions = OpenAI(**IMPATIENT).chat.completions
    tools = [{"type": "function", "function": {"name": TOOL, "parameters": SCHEMA}}] * offers
    request: dict[str, Any] = {"model": "mock", "messages": [{"role": "system", "content": system}, *QUESTION], "tools": tools}
    if streams:
        with completions.stream(**request) as stream:
            message = stream.get_final_completion().choices[0].message
    else:
        message = completions.create(**request).choices[0].message
    return message.content or "", [call.function.name for call in message.tool_calls or []]


def responses(system: str, offers: bool, streams: bool) -> tuple[str, list[str]]:
    from openai import OpenAI

    api = OpenAI(**IMPATIENT).responses
    tools = [{"type": "function", "name": TOOL, "parameters": SCHEMA}] * offers
    request: dict[str, Any] = {"model": "mock", "instructions": system, "input": QUESTION, "tools": tools}
    if streams:
        with api.stream(**request) as stream:
            response = stream.get_final_response()
    else:
        response = api.create(**request)
    return response.output_text, [item.name for item in response.output if item.type == "function_call"]


def langchain(system: str, offers: bool, streams: bool) -> tuple[str, list[str]]:
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="mock", streaming=streams, stream_chunk_timeout=1, **IMPATIENT)
    bound = model.bind_tools([{"name": TOOL, "description": "", "parameters": SCHEMA}]) if offers else model
    message = LOOP.run_until_complete(bound.ainvoke([("system", system), *QUESTION]))
    return message.text, [call["name"] for call in message.tool_calls]


LOOP = asyncio.new_event_loop()
CLIENTS: dict[str, Ask] = {ask.__name__: ask for ask in (anthropic, chat, responses, langchain)}

if __name__ == "__main__":
    ask, streams = CLIENTS[sys.argv[1]], "--stream" in sys.argv
    text, calls = ask("Route the user to the right specialist.", True, streams)
    print(ask("Resolve billing problems.", False, streams)[0] if TOOL in calls else text)
