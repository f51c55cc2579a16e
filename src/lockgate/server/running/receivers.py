"""Where webhooks go, and the secrets with which they are signed, as Standard Webhooks describes."""

from __future__ import annotations

import asyncio
import base64
import hmac
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from lockgate.core.errors import Tampered
from lockgate.core.users import User
from lockgate.isolation.http.client import checked_url
from lockgate.isolation.http.guard import AddressRefused, Guard, HttpError, guard_for
from lockgate.journal.cards import Card
from lockgate.journal.journal import Journal
from lockgate.server.access.accounts import SERVER
from lockgate.server.refusals import Invalid
from lockgate.server.running.outbox import Audience, Letter
from lockgate.server.settings import SIGNING_PREFIX, ServerSettings

OVERLAP_SECONDS = 86_400
"""For how long a secret that was replaced still signs, beside the new one."""


class Receiver(NamedTuple):
    """An address, the keys that sign for it, and the guard that decides whether it may be reached."""

    url: str
    keys: Sequence[bytes]
    guard: Guard

    def headers(self, id: str, now: float, body: bytes) -> dict[str, str]:
        """The headers of one try."""
        signed = f"{id}.{int(now)}.".encode() + body
        marks = (f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in self.keys)
        return {"webhook-id": id, "webhook-timestamp": str(int(now)), "webhook-signature": " ".join(marks)}


class Receivers:
    """The operator's is in the settings. A tenant's address and secret, and a user's secret, are each on a card."""

    def __init__(self, journal: Journal, settings: ServerSettings) -> None:
        self._journal, self._settings, self._cards = journal, settings, journal.cards("webhooks")

    def of_requests(self, owner: User) -> list[Audience]:
        """Who wants to hear of this user's requests."""
        audiences: list[Audience] = ["operator"] if self._settings.approval_webhook else []
        with suppress(Tampered):  # A run must still end. The courier reports it.
            if self.address_of_tenant(owner) is None:
                return audiences
        return [*audiences, "tenant"]

    def of(self, letter: Letter, owner: User) -> Receiver | None:
        """Where a letter about this user's thread goes now, if anywhere."""
        if letter.audience == "operator":
            url, secret = self._settings.approval_webhook, self._settings.approval_webhook_secret
            return Receiver(url, [secret], guard_for(url)) if url else None
        holder = _tenant_of(owner) if letter.audience == "tenant" else owner
        if (card := self._cards.get(_id(holder))) is None:
            if letter.audience == "tenant":
                return None
            # Nobody can check this signature, as the user has yet to ask for a secret.
            return Receiver(letter.url or "", [secrets.token_bytes(32)], Guard())
        old = [card.data["old"]] if card.data["old"] and self._journal.clock() < card.data["until"] else []
        return Receiver(letter.url or card.data["url"], [card.data["key"], *old], Guard())

    def address_of_tenant(self, user: User) -> str | None:
        """Where the requests of a user's tenant are announced."""
        card = self._cards.get(_id(_tenant_of(user)))
        return card.data["url"] if card else None

    def set_for_tenant(self, url: str, *, by: User) -> str:
        """Announce a tenant's requests at an address. Gives a new secret."""
        check_address(url)
        with self._journal.annex.transaction(durable=True):
            # The rest of such an address is often a credential.
            self._journal.note("approval webhook set", by, tenant=by.tenant, host=checked_url(url).host)
            return self._renew(_tenant_of(by), url)

    def remove_for_tenant(self, *, by: User) -> None:
        """Announce a tenant's requests no more."""
        with self._journal.annex.transaction(durable=True):
            if self._cards.remove(_id(_tenant_of(by))):
                self._journal.note("approval webhook removed", by, tenant=by.tenant)

    def renew_for(self, user: User) -> str:
        """A new secret for the webhooks of a user's runs."""
        with self._journal.annex.transaction(durable=True):
            self._journal.note("webhook secret made", user, user=user.id, tenant=user.tenant)
            return self._renew(user, None)

    def _renew(self, holder: User, url: str | None) -> str:
        key, old = secrets.token_bytes(32), self._cards.get(_id(holder))
        data = {"url": url, "key": key, "old": old and old.data["key"]}
        self._cards.put(Card(_id(holder), holder, data | {"until": self._journal.clock() + OVERLAP_SECONDS}))
        return SIGNING_PREFIX + base64.b64encode(key).decode()


def check_address(url: str) -> None:
    """Refuse an address that the guard would. It is asked again at each try, since DNS can change its answer."""
    from lockgate.isolation.http.transport import port_of

    try:
        parsed = checked_url(url)
        if not 0 < port_of(parsed) < 2**16:
            raise HttpError("Its port must be from 1 to 65535.")
    except HttpError as error:
        raise Invalid(f"The webhook cannot be used. {error}") from None
    try:
        asyncio.run(Guard().addresses(parsed.raw_host.decode("ascii"), port_of(parsed)))
    except HttpError as error:
        if isinstance(error, AddressRefused):  # Otherwise DNS gave no answer, and may have one later.
            raise Invalid(f"The webhook cannot be used. {error}") from None


def _tenant_of(user: User) -> User:
    """No account can have this name, so a tenant's card outlasts the admin who made it."""
    return User(SERVER.id, tenant=user.tenant)


def _id(holder: User) -> str:
    return f"{holder.tenant}\n{holder.id}"
