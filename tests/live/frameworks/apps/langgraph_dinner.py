"""LangGraph, plain edges: the chef gets only the planner's brief, and so may never hear of the budget."""

from typing import TypedDict

from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph

llm = ChatOpenAI(model="gpt-4o-mini")


class State(TypedDict):
    wish: str
    brief: str
    menu: str
    shopping: str


def ask(system, user):
    return llm.invoke([("system", system), ("user", user)]).content


def planner(state):
    return {"brief": ask("You are the planner. Sum up the occasion in one sentence.", state["wish"])}


def chef(state):
    return {"menu": ask("You are the chef. Write a menu, and say what it costs.", f"Brief: {state['brief']}")}


def shopper(state):
    return {"shopping": ask("You are the shopper. List what to buy.", f"Menu: {state['menu']}")}


graph = StateGraph(State).add_sequence([planner, chef, shopper]).add_edge(START, "planner").compile()
print(graph.invoke({"wish": "Plan a birthday dinner for my sister on Friday. Keep it under $90."})["shopping"])
