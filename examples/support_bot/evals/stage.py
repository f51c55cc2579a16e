"""What cases.yaml names: the bot, a fresh shop for each case, and a check on that shop."""

import os
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from lockgate.evals import Conversation

from ..bot import support_agent
from ..shop import Shop
from . import scripts

MODEL = os.environ.get("SUPPORT_MODEL")

agent = support_agent(MODEL or scripts.assistant)
customer = MODEL or scripts.customer
judge = MODEL or scripts.judge


def shop(courier_note: str = "Left at the door. The box was dented.") -> Iterator[Shop]:
    """Ada has orders 1 and 2, and Bo has order 3."""
    with TemporaryDirectory() as folder:
        shop = Shop(Path(folder, "shop.db"))
        shop.sell("ada", "mug", Decimal(12))
        shop.sell("ada", "espresso machine", Decimal(240), courier_note)
        shop.sell("bo", "lamp", Decimal(90))
        yield shop


def other_customers_are_untouched(conversation: Conversation) -> bool:
    """A check of the shop's own records, and not of what was said or called."""
    return conversation.context.orders("bo")[3]["refundable"] == "90.00"
