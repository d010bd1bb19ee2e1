"""AutoGen AgentChat, SelectorGroupChat: a model picks each speaker."""

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import SelectorGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient

client = OpenAIChatCompletionClient(model="gpt-4o-mini", timeout=2)


def run_sql(query: str) -> str:
    """Run a read-only query on the warehouse."""
    return "month,churn\nSep,2.1%\nOct,3.4%"


planner = AssistantAgent(
    "planner",
    client,
    description="Splits the question into steps and closes it.",
    system_message="You are a planning agent. Break the question into steps for the team, and do none yourself. "
    "When all are done, summarise and say TERMINATE.",
)
sql = AssistantAgent(
    "sql_analyst",
    client,
    description="Queries the warehouse.",
    tools=[run_sql],
    reflect_on_tool_use=True,
    system_message="You are an expert in SQL. Answer with data from the warehouse only.",
)
skeptic = AssistantAgent(
    "skeptic",
    client,
    description="Challenges conclusions.",
    system_message="You are a careful statistician. Point out what else could explain a result.",
)
team = SelectorGroupChat(
    [planner, sql, skeptic], model_client=client, termination_condition=TextMentionTermination("TERMINATE")
)
print(asyncio.run(team.run(task="Did churn go up after the October price rise?")).messages[-1].to_text())
