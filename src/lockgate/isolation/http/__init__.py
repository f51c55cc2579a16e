"""The one way out to the network for addresses that a model, a page or an extension may have chosen."""

from lockgate.isolation.http.client import Reply, open_client, request
from lockgate.isolation.http.guard import AddressRefused, Guard, HttpError

__all__ = ["AddressRefused", "Guard", "HttpError", "Reply", "open_client", "request"]
