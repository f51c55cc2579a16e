"""The agent: two tools, and the rules for refunds."""

from decimal import Decimal
from typing import Annotated

from pydantic import Field

from lockgate import Agent, Context, Model, Policy, Quota, ToolError, tool

from .shop import Shop

INSTRUCTIONS = """You are a shop's support assistant. Look up the customer's orders, and refund those that arrived
damaged or not at all. If a refund waits for staff, say so, and do not ask for it again."""

POLICY = Policy("""
    permit(principal in Role::"customer", action, resource);

    @id("small refunds") @decision("unasked")
    permit(principal in Role::"customer", action, resource == Tool::"refund")
    when { context.args.amount.lessThan(decimal("50.0")) };
""")


# Neither tool takes a customer: `ctx.user` is who signed in, and the model has no say in that.
@tool(effect="read")
def my_orders(ctx: Context[Shop]) -> dict[int, dict[str, str]]:
    """List the customer's orders, by number."""
    return ctx.deps.orders(ctx.user.id)


def describe_refund(ctx: Context[Shop], order: int, amount: Decimal) -> str:
    """What staff read before they answer. It comes from the shop's records, not from the model."""
    if not (found := ctx.deps.orders(ctx.user.id).get(order)):
        return f"{ctx.user.id} has no order {order}, so this would fail."
    return f"Pays {ctx.user.id} ${amount:.2f} of the ${found['refundable']} left on the {found['item']}."


@tool(
    effect="irreversible",
    approvers="role:support",
    quota=Quota(100, of="amount", per="month", over="ask"),
    preview=describe_refund,
)
def refund(ctx: Context[Shop], order: int, amount: Annotated[Decimal, Field(gt=0, decimal_places=2)]) -> str:
    """Pay back all or part of an order, in dollars."""
    if not ctx.deps.refund(ctx.user.id, order, amount):
        raise ToolError(f"The customer has no order {order} with ${amount} left to refund.")
    return f"Refunded ${amount:.2f}."


def support_agent(model: Model | str) -> Agent:
    """Refunds under $50 run unasked, up to $100 a month for each customer. The rest wait for staff."""
    return Agent(model, name="support", instructions=INSTRUCTIONS, tools=[my_orders, refund], policy=POLICY)
