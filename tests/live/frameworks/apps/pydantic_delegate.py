"""Pydantic AI: one agent delegates to another through a tool; both have typed outputs."""

from pydantic import BaseModel
from pydantic_ai import Agent, RunContext


class Receipt(BaseModel):
    merchant: str
    total: float
    currency: str


class Decision(BaseModel):
    approved: bool
    reason: str


extractor = Agent(
    "openai:gpt-4o-mini",
    name="receipt_extractor",
    model_settings={"timeout": 2},
    output_type=Receipt,
    instructions="Extract the merchant and the total from the receipt text.",
)
approver = Agent(
    "openai:gpt-4o-mini",
    name="expense_approver",
    model_settings={"timeout": 2},
    output_type=Decision,
    instructions="You approve expense claims. Meals are capped at 60 EUR. Use `parse_receipt` to read receipts.",
)


@approver.tool
async def parse_receipt(ctx: RunContext, text: str) -> Receipt:
    """Read a receipt."""
    return (await extractor.run(text, usage=ctx.usage)).output


print(approver.run_sync("Client dinner. Receipt: TRATTORIA VERDE 2x menu 74,50 EUR").output)
