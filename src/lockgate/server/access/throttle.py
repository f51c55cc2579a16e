"""Slows down guessing at passwords, on all servers together."""

from __future__ import annotations

from lockgate.core.users import User
from lockgate.journal.journal import Journal
from lockgate.server.refusals import TooMany

WINDOW_SECONDS = 900
# The account's own limit is the loosest, so that a stranger cannot cheaply lock its user out.
FROM_ONE_PLACE, BY_ADDRESS, BY_ACCOUNT = 5, 50, 100

_COUNT = """INSERT INTO lockgate_attempts (scope, tries, until) VALUES (?1, 1, ?2)
            ON CONFLICT (scope) DO UPDATE SET tries = lockgate_attempts.tries + 1"""


class Throttle:
    """An attempt is counted before it is checked, so that many at once gain nothing, and forgiven if it succeeds."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._annex = journal, journal.annex

    def attempt(self, user: User, address: str) -> None:
        """Count an attempt to sign in, or refuse it."""
        annex, now, limits = self._annex, self._journal.clock(), self._limits(user, address)
        with annex.transaction("sign-in"):
            annex.run("DELETE FROM lockgate_attempts WHERE until <= ?", float(now))
            for scope, most in limits.items():
                for tries, until in annex.all("SELECT tries, until FROM lockgate_attempts WHERE scope = ?", scope):
                    if tries >= most:
                        said = (
                            f"There have been {most} failed attempts to sign in within {WINDOW_SECONDS // 60} minutes"
                        )
                        raise TooMany(f"{said}, which is the limit. Wait {until - now:.0f} seconds.", until - now)
            for scope in limits:
                annex.run(_COUNT, scope, float(now + WINDOW_SECONDS))

    def forgive(self, user: User, address: str) -> None:
        """The attempt was good."""
        both, *others = self._limits(user, address)
        with self._annex.transaction("sign-in"):
            self._annex.run("DELETE FROM lockgate_attempts WHERE scope = ?", both)
            self._annex.run("UPDATE lockgate_attempts SET tries = tries - 1 WHERE scope IN (?, ?)", *others)

    def _limits(self, user: User, address: str) -> dict[str, int]:
        id = self._journal.derive_id
        return {
            id("attempt", user.tenant, user.id, address): FROM_ONE_PLACE,
            id("attempt", address): BY_ADDRESS,
            id("attempt", user.tenant, user.id): BY_ACCOUNT,
        }
