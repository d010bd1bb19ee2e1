"""LangGraph with langgraph-supervisor: two ReAct workers."""

from langchain_openai import ChatOpenAI
from langgraph.prebuilt import create_react_agent
from langgraph_supervisor import create_supervisor

llm = ChatOpenAI(model="gpt-4o-mini", timeout=2)


def stock_level(sku: str) -> str:
    """Units in stock for a SKU."""
    return "140 units in Rotterdam"


def freight_quote(units: int, city: str) -> str:
    """The price of shipping units to a city."""
    return "612 EUR, 3 working days"


inventory = create_react_agent(
    llm,
    [stock_level],
    name="inventory_agent",
    prompt="You are a warehouse assistant. Only answer questions about stock.",
)
shipping = create_react_agent(
    llm, [freight_quote], name="shipping_agent", prompt="You are a logistics assistant. Only quote for shipping."
)
app = create_supervisor(
    [inventory, shipping],
    model=llm,
    prompt="You are a team lead managing an inventory agent and a shipping agent. Assign work to one at a time.",
).compile()
print(
    app.invoke({"messages": [("user", "Can we get 100 of SKU CH-204 to Lyon this week, and at what cost?")]})[
        "messages"
    ][-1].content
)
