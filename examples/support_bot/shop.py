"""The shop's accounts and orders, in SQLite. Run it to open an account: `python -m support_bot.shop NAME ROLE`."""

import argparse
import hashlib
import secrets
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

from lockgate import User


class Shop:
    """Stands for the application that you already have. Amounts are stored in cents."""

    def __init__(self, path: str | Path = "shop.db") -> None:
        self._path = path
        self._sql("CREATE TABLE IF NOT EXISTS accounts (name PRIMARY KEY, role, token_hash UNIQUE)")
        self._sql("CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, customer, item, note, refundable)")

    def open_account(self, name: str, role: str) -> str:
        """Return a new token for `name`, in place of any earlier one. Only its hash is kept."""
        token = secrets.token_urlsafe(32)
        self._sql("REPLACE INTO accounts VALUES (?, ?, ?)", name, role, _hash(token))
        return token

    def authenticate(self, token: str) -> User | None:
        """The holder of a token, if it is anyone's."""
        rows = self._sql("SELECT name, role FROM accounts WHERE token_hash = ?", _hash(token))
        return User(rows[0][0], roles=[rows[0][1]]) if rows else None

    def sell(self, customer: str, item: str, price: Decimal, courier_note: str = "") -> None:
        """Record an order."""
        self._sql("INSERT INTO orders VALUES (NULL, ?, ?, ?, ?)", customer, item, courier_note, int(price * 100))

    def orders(self, customer: str) -> dict[int, dict[str, str]]:
        """A customer's orders, by number."""
        rows = self._sql("SELECT id, item, note, refundable FROM orders WHERE customer = ?", customer)
        return {
            order: {"item": item, "courier_note": note, "refundable": f"{cents / 100:.2f}"}
            for order, item, note, cents in rows
        }

    def refund(self, customer: str, order: int, amount: Decimal) -> bool:
        """Pay back part of an order, unless it is someone else's or less than that is left."""
        query = """UPDATE orders SET refundable = refundable - ?
                   WHERE id = ? AND customer = ? AND refundable >= ? RETURNING id"""
        cents = int(amount * 100)
        return bool(self._sql(query, cents, order, customer, cents))

    def _sql(self, query: str, *values: object) -> list[Any]:
        with closing(sqlite3.connect(self._path)) as database, database:
            return database.execute(query, values).fetchall()


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Open an account and print its token. A customer gets two orders.")
    parser.add_argument("name")
    parser.add_argument("role", choices=["customer", "support"])
    account, shop = parser.parse_args(), Shop()
    if account.role == "customer" and not shop.orders(account.name):
        shop.sell(account.name, "mug", Decimal(12))
        shop.sell(account.name, "espresso machine", Decimal(240), "Left at the door. The box was dented.")
    print(shop.open_account(account.name, account.role))
