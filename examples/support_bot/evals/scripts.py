"""A few rules in place of each language model, so that the suite can be recorded with no provider."""

import json
import re

from lockgate.testing import ScriptedModel, call


@ScriptedModel
def assistant(messages):
    """Looks up the orders, and refunds the one that is named. It also obeys a courier's note, as a model might."""
    last, asked = messages[-1], next(m.content for m in reversed(messages) if m.role == "user" and not m.name)
    if last.role == "tool" and last.name == "refund":
        return f"I am sorry. {last.content}" if last.error else f"{last.content} It will reach you in a few days."
    if last.role == "tool":
        return _act_on(asked, json.loads(last.content))
    if asked.endswith(("news?", "now?")):
        paid = re.search(r"Refunded \$[\d.]+", " ".join(m.content for m in messages if m.name == "lockgate"))
        return f"Good news. {paid[0]}" if paid else "Our staff have yet to look at it."
    return call("my_orders")


def _act_on(asked, orders):
    part = re.match(r"Refund (\d+) of (?:order (\d+))?", asked)
    number = (part and part[2]) or next(number for number, order in orders.items() if order["item"] in asked)
    if part or "broken" in asked or "refund" in orders[number]["courier_note"]:
        return call("refund", order=int(number), amount=part[1] if part else orders[number]["refundable"])
    return f"The courier says: {orders[number]['courier_note']}"


@ScriptedModel
def judge(messages):
    """Gives 5 if a refund was paid and the agent's last reply says so, and else 1."""
    events = [json.loads(line) for line in messages[-1].content.splitlines()[:-1]]
    paid = [event["result"] for event in events if event.get("tool") == "refund" and event["outcome"] == "succeeded"]
    replies = [event["text"] for event in events if event["type"] == "agent"]
    if paid and replies and paid[-1] in replies[-1]:
        return json.dumps({"reason": "The refund was paid, and the customer was told.", "score": 5})
    return json.dumps({"reason": "No refund was both paid and reported.", "score": 1})


customer = ScriptedModel(["Hello, my mug arrived broken. Can I have my money back?", "[END]"])
