"""Routes that set where a tenant's requests are announced, and give the secrets that sign webhooks."""

from __future__ import annotations

from pydantic import BaseModel, Field
from starlette.responses import Response

from lockgate.server.http.fields import Strict
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit

routes = router("webhooks")


class Webhook(Strict):
    """A public address, or one on a host that the operator has named."""

    url: str = Field(max_length=2000)


class WebhookAddress(BaseModel):
    """Where requests are announced, if anywhere."""

    url: str | None


class WebhookSecret(BaseModel):
    """What signs webhooks."""

    secret: str


class SignedWebhook(Webhook, WebhookSecret):
    """A new address, with its secret."""


@routes.get("/webhooks/approvals", response_model=WebhookAddress)
def get_approval_webhook(visit: Visit) -> Response:
    """Where your tenant's new requests are announced. With nowhere, `url` is null."""
    return Json({"url": visit.site.receivers.address_of_tenant(visit.user)})


@routes.put("/webhooks/approvals", response_model=SignedWebhook)
def set_approval_webhook(visit: Visit, body: Webhook) -> Response:
    """Have them announced at an address. The new `secret` that signs them is never shown again."""
    return Json({"url": body.url, "secret": visit.site.receivers.set_for_tenant(body.url, by=visit.user)})


@routes.delete("/webhooks/approvals", status_code=204)
def remove_approval_webhook(visit: Visit) -> Response:
    """Have them announced no more."""
    visit.site.receivers.remove_for_tenant(by=visit.user)
    return nothing()


@routes.post("/webhooks/secret", response_model=WebhookSecret)
def renew_secret(visit: Visit) -> Response:
    """Make the `secret` that signs the webhooks of your own runs. It is never shown again."""
    return Json({"secret": visit.site.receivers.renew_for(visit.user)})
