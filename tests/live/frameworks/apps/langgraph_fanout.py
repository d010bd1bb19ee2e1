"""LangGraph, plain edges: one summary fans out to three reviews, which join."""

import operator
from typing import Annotated, TypedDict

from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, StateGraph

llm = ChatOpenAI(model="gpt-4o-mini", timeout=2)


class State(TypedDict):
    diff: str
    summary: str
    reviews: Annotated[list[str], operator.add]
    verdict: str


def ask(system, user):
    return llm.invoke([("system", system), ("user", user)]).content


def reviewer(system):
    return lambda s: {"reviews": [ask(system, f"Change:\n{s['summary']}")]}


g = StateGraph(State)
g.add_node(
    "summarize",
    lambda s: {"summary": ask("You are a helpful assistant that summarizes pull requests for reviewers.", s["diff"])},
)
g.add_node("security", reviewer("You are a senior security engineer. List any vulnerabilities in the change."))
g.add_node("performance", reviewer("You are a senior performance engineer. List anything that will be slow at scale."))
g.add_node("style", reviewer("You are an expert Python reviewer. Comment on naming and readability only."))
g.add_node(
    "verdict",
    lambda s: {
        "verdict": ask(
            "Combine the reviews below into one verdict: approve or request changes.", "\n\n".join(s["reviews"])
        )
    },
)
g.add_edge(START, "summarize")
for node in ("security", "performance", "style"):
    g.add_edge("summarize", node)
g.add_edge(["security", "performance", "style"], "verdict")
g.add_edge("verdict", END)
print(
    g.compile().invoke(
        {"diff": "+def f(q):\n+    return db.execute(f\"select * from orders where note like '%{q}%'\")"}
    )["verdict"]
)
