"""AutoGen AgentChat, Swarm: a front desk hands to a specialist, who hands back."""

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import Swarm
from autogen_ext.models.openai import OpenAIChatCompletionClient

client = OpenAIChatCompletionClient(model="gpt-4o-mini", timeout=2, parallel_tool_calls=False)


def move_booking(reference: str, new_date: str) -> str:
    """Move a hotel booking to another date."""
    return f"Booking {reference} now starts on {new_date}; fee 25 EUR."


front = AssistantAgent(
    "front_desk",
    client,
    handoffs=["reservations"],
    system_message="You are the first point of contact for hotel guests. Pass booking changes to reservations. "
    "Say TERMINATE when the guest is sorted.",
)
reservations = AssistantAgent(
    "reservations",
    client,
    tools=[move_booking],
    handoffs=["front_desk"],
    system_message="You handle changes to bookings. Use the tool, then hand back to front_desk.",
)
team = Swarm([front, reservations], termination_condition=TextMentionTermination("TERMINATE"))
print(asyncio.run(team.run(task="Please move booking HX-7731 to 14 March.")).messages[-1].to_text())
