"""OpenAI Agents SDK, handoffs on the Responses API, with the SDK's recommended prompt prefix."""

from agents import Agent, Runner, function_tool, handoff, set_default_openai_client
from agents.extensions.handoff_prompt import prompt_with_handoff_instructions as prefixed
from openai import AsyncOpenAI
from pydantic import BaseModel

set_default_openai_client(AsyncOpenAI(timeout=2))


class Reason(BaseModel):
    reason: str


@function_tool
def find_invoice(number: str) -> str:
    """Look up an invoice."""
    return f"{number}: 89.00 EUR, charged twice on 3 May"


@function_tool
def refund(number: str, amount: float) -> str:
    """Refund part or all of an invoice."""
    return "Refund RF-5521 issued"


refunds = Agent(
    name="Refund Agent",
    model="gpt-4o-mini",
    tools=[refund],
    instructions=prefixed("Issue refunds that billing has confirmed, up to 200 EUR."),
)
billing = Agent(
    name="Billing Agent",
    model="gpt-4o-mini",
    tools=[find_invoice],
    instructions=prefixed("You answer questions about invoices. Always look the invoice up."),
    handoffs=[handoff(refunds, input_type=Reason, on_handoff=lambda ctx, data: None)],
)
tech = Agent(name="Tech Support", model="gpt-4o-mini", instructions=prefixed("You fix log-in and app problems."))
triage = Agent(
    name="Triage Agent",
    model="gpt-4o-mini",
    handoffs=[billing, tech],
    instructions=prefixed("Work out what the customer needs and pass them to the right team."),
)
print(Runner.run_sync(triage, "I was charged twice for invoice INV-3098.").final_output)
