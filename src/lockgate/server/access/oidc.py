"""The client's side of OpenID Connect: the authorization code flow, with PKCE.

A sign-in under way is one random `ticket` in the browser's cookie. Its state, nonce and verifier are hashes of
that, so any server can finish what another began, and a stranger who begins one has nothing stored.
"""

from __future__ import annotations

import base64
import hashlib
import hmac
import json
import logging
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote_plus, urlencode

from lockgate.isolation.http.client import request
from lockgate.isolation.http.guard import HttpError, guard_for
from lockgate.server.refusals import Refusal, Unauthenticated
from lockgate.server.settings import ServerSettings, is_confidential, variable

AGAIN = "Go to the home page, and sign in again."

# With a symmetric one, whoever knew the client's secret could write tokens.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "Ed25519", "EdDSA"]
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_BASIC = "client_secret_basic"
_LEEWAY_SECONDS, _DISCOVERY_SECONDS, _TIMEOUT = 60, 300, 10

log = logging.getLogger("lockgate.server")


class ProviderFailed(Refusal):
    """The identity provider cannot be reached, or is not set up as it must be."""

    status = 502

    def __init__(self, why: str) -> None:
        log.error("Single sign-on failed. %s", why)
        super().__init__("The identity provider cannot be used just now. The server's log says why.")


class Provider:
    """The operator's identity provider. `callback` is where it sends people back to."""

    def __init__(self, settings: ServerSettings, callback: str) -> None:
        self._settings, self._callback = settings, callback
        self._discovered: tuple[float, Mapping[str, Any]] | None = None

    async def address_for(self, ticket: str) -> str:
        """Where to send someone to sign in."""
        query = {
            "response_type": "code",
            "client_id": self._settings.oidc_client_id,
            "redirect_uri": self._callback,
            "scope": " ".join(dict.fromkeys(["openid", *self._settings.oidc_scopes.replace(",", " ").split()])),
            "state": _derived(ticket, "state"),
            "nonce": _derived(ticket, "nonce"),
            "code_challenge": _digest(_derived(ticket, "verifier")),
            "code_challenge_method": "S256",
        }
        endpoint = (await self._discover())["authorization_endpoint"]
        return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"

    async def claims_for(self, ticket: str, answer: Mapping[str, str]) -> dict[str, Any]:
        """What the provider says of the person who came back with this query."""
        if not ticket or not hmac.compare_digest(answer.get("state", "").encode(), _derived(ticket, "state").encode()):
            raise Unauthenticated(f"This browser did not begin this sign-in, or it took too long. {AGAIN}")
        if "error" in answer or not answer.get("code"):
            raise Unauthenticated(f"The provider did not sign you in ({answer.get('error', 'no code')[:60]}). {AGAIN}")
        about = await self._discover()
        if answer.get("iss", about["issuer"]) != about["issuer"]:
            raise Unauthenticated(f"This answer is from another provider. {AGAIN}")
        tokens = await self._redeem(about, answer["code"], ticket)
        # The keys are fetched each time, so that one which the provider adds or withdraws counts at once.
        claims = self._checked(tokens.get("id_token"), await self._get(about["jwks_uri"]), about["issuer"], ticket)
        return await self._completed(claims, about, tokens.get("access_token"))

    async def _discover(self) -> Mapping[str, Any]:
        if self._discovered and time.monotonic() < self._discovered[0]:
            return self._discovered[1]
        issuer = self._settings.oidc_issuer
        about = await self._get(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
        if (named := about.get("issuer")) not in (issuer, issuer.rstrip("/"), f"{issuer}/"):
            raise ProviderFailed(f"The provider calls itself {named!r}. Set {variable('oidc_issuer')} to that.")
        for name in (*_ENDPOINTS, *about.keys() & {"userinfo_endpoint"}):
            if not isinstance(about.get(name), str) or not is_confidential(about[name]):
                raise ProviderFailed(f"The provider's {name} is {about.get(name)!r}, and must be an https address.")
        self._discovered = time.monotonic() + _DISCOVERY_SECONDS, about
        return about

    async def _redeem(self, about: Mapping[str, Any], code: str, ticket: str) -> dict[str, Any]:
        id, secret = self._settings.oidc_client_id, self._settings.oidc_client_secret
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": self._callback}
        form["code_verifier"] = _derived(ticket, "verifier")
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        if secret and _BASIC in str(about.get("token_endpoint_auth_methods_supported", _BASIC)):
            pair = f"{quote_plus(id)}:{quote_plus(secret)}"
            headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        else:
            form |= {"client_id": id, **({"client_secret": secret} if secret else {})}
        status, tokens = await self._ask(about["token_endpoint"], headers, urlencode(form).encode())
        if tokens.get("error") in ("invalid_grant", "invalid_request"):
            raise Unauthenticated(f"The provider does not take that code. It may be used, or too old. {AGAIN}")
        if status != 200:
            fix = f"Check {variable('oidc_client_id')} and {variable('oidc_client_secret')}"
            raise ProviderFailed(f"The token endpoint answered {status} ({str(tokens.get('error'))[:60]}). {fix}.")
        return tokens

    def _checked(self, token: Any, keys: Any, issuer: str, ticket: str) -> dict[str, Any]:
        from joserfc import jwt
        from joserfc.errors import JoseError
        from joserfc.jwk import KeySet
        from joserfc.jws import JWSRegistry

        client = self._settings.oidc_client_id
        expected = jwt.JWTClaimsRegistry(
            leeway=_LEEWAY_SECONDS,
            iss={"essential": True, "value": issuer},
            aud={"essential": True, "value": client},
            nonce={"essential": True, "value": _derived(ticket, "nonce")},
            sub={"essential": True},
            exp={"essential": True},
            iat={"essential": True},
        )
        registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        try:
            claims = jwt.decode(token, KeySet.import_key_set(keys), registry=registry).claims
            expected.validate(claims)
            if not all(isinstance(claims[name], str) and claims[name] for name in ("iss", "sub", "nonce")):
                raise ValueError("its issuer, subject or nonce is not text")
            if claims.get("azp", client if claims["aud"] in (client, [client]) else None) != client:
                raise ValueError("it was issued to another client")
        except (JoseError, ValueError, TypeError, LookupError, AttributeError) as error:
            log.warning("An ID token was refused: %s", error)
            raise Unauthenticated(f"The provider's ID token is not valid. The server's log says why. {AGAIN}") from None
        return dict(claims)

    async def _completed(self, claims: dict[str, Any], about: Mapping[str, Any], access: Any) -> dict[str, Any]:
        """Many providers keep the email and the groups out of the ID token."""
        wanted = {
            self._settings.oidc_user_claim,
            *(name for one in self._settings.oidc_admit for name, _ in one.claims),
        }
        if wanted & {"email", "email_domain"}:
            wanted = wanted - {"email_domain"} | {"email", "email_verified"}
        if wanted <= claims.keys() or not isinstance(access, str) or "userinfo_endpoint" not in about:
            return claims
        more = await self._get(about["userinfo_endpoint"], {"Authorization": f"Bearer {access}"})
        if more.get("sub") != claims["sub"]:
            raise Unauthenticated(f"The provider's answers are about two different people. {AGAIN}")
        # An address and the word that it is verified must come from the same answer.
        dropped = ("email", "email_verified")
        if {"email", "email_verified"} <= claims.keys() or "email" not in more:
            return {name: value for name, value in more.items() if name not in dropped} | claims
        return more | {name: value for name, value in claims.items() if name not in dropped}

    async def _get(self, url: str, headers: Mapping[str, str] | None = None) -> dict[str, Any]:
        status, found = await self._ask(url, headers or {}, None)
        if status != 200 or not found:
            raise ProviderFailed(f"{url} answered {status}, and not with the JSON that was expected.")
        return found

    async def _ask(self, url: str, headers: Mapping[str, str], body: bytes | None) -> tuple[int, dict[str, Any]]:
        guard, method = guard_for(self._settings.oidc_issuer), "GET" if body is None else "POST"
        try:
            headers = {"Accept": "application/json", "User-Agent": "Lockgate/1", **headers}
            reply = await request(guard, method, url, headers=headers, body=body, redirects=0, timeout=_TIMEOUT)
        except HttpError as error:
            raise ProviderFailed(str(error)) from None
        try:
            found = json.loads(reply.body)
        except (ValueError, RecursionError):
            found = None
        return reply.status, found if isinstance(found, dict) else {}


def _derived(ticket: str, purpose: str) -> str:
    return _digest(f"{purpose} {ticket}")


def _digest(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=").decode()
