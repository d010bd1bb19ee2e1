"""Microsoft Agent Framework, handoff orchestration on Chat Completions."""

import asyncio

from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient
from agent_framework_orchestrations import HandoffBuilder
from openai import AsyncOpenAI

client = OpenAIChatCompletionClient(model="gpt-4o-mini", async_client=AsyncOpenAI(timeout=2))


def policy_excess(policy: str) -> str:
    """The excess on a policy."""
    return "150 EUR"


def agent(name, instructions, **more):
    return Agent(client, instructions, name=name, require_per_service_call_history_persistence=True, **more)


intake = agent("intake", "You are the first line of an insurer's support. Send claims to the claims team.")
claims = agent("claims", "You are responsible for home insurance claims. State the excess.", tools=[policy_excess])
sales = agent("sales", "You are responsible for new policies.")
workflow = HandoffBuilder(participants=[intake, claims, sales]).with_start_agent(intake).build()
print([o.text for o in asyncio.run(workflow.run("A pipe burst in my kitchen. Policy HM-20417.")).get_outputs()])
