"""Fetch SASL OAUTHBEARER tokens by OAuth 2's client credentials grant (RFC 6749, 4.4)."""

import asyncio
import base64
import json
import threading
import time
import urllib.request
from functools import cache
from urllib.parse import quote_plus, urlencode, urlsplit

import aiokafka.abc
import kafka.net.sasl.oauth

from reputed.errors import UnavailableError

_TIMEOUT_SECONDS = 5
# A token is replaced once this share of its life has passed.
_USED_FOR = 0.5


class _Tokens(kafka.net.sasl.oauth.AbstractTokenProvider):  # type: ignore[misc]
    """This provider gives kafka-python a token that is still good, fetching one when needed."""

    def __init__(self, url: str, client: str, secret: str, scope: str | None) -> None:
        form = {"grant_type": "client_credentials", **({"scope": scope} if scope else {})}
        login = base64.b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
        self._request = urllib.request.Request(url, urlencode(form).encode())
        self._request.add_unredirected_header("Authorization", f"Basic {login}")
        self._token = ""
        self._good_until = 0.0
        self._fetching = threading.Lock()

    def token(self) -> str:
        with self._fetching:
            if time.time() >= self._good_until:
                try:
                    with urllib.request.urlopen(self._request, timeout=_TIMEOUT_SECONDS) as answer:
                        grant = json.load(answer)
                    self._token = grant["access_token"]
                    self._good_until = time.time() + _USED_FOR * float(grant.get("expires_in", 60))
                except (OSError, ValueError, KeyError) as error:
                    host = urlsplit(self._request.full_url).hostname
                    raise _NoTokenError(f"No SASL token from {host}: {error!r}") from None
            return self._token


class _NoTokenError(UnavailableError, ConnectionError):
    """No token could be fetched. Kafka's clients take this for a failed connection, and retry."""


class _AsyncTokens(aiokafka.abc.AbstractTokenProvider):  # type: ignore[misc]
    """This provider gives aiokafka the tokens of a blocking provider, fetched in a thread."""

    def __init__(self, tokens: _Tokens) -> None:
        self._tokens = tokens

    async def token(self) -> str:
        return await asyncio.to_thread(self._tokens.token)


_shared_tokens = cache(_Tokens)


def token_provider(
    url: str, client: str, secret: str, scope: str | None, asynchronous: bool
) -> object:
    tokens = _shared_tokens(url, client, secret, scope)
    return _AsyncTokens(tokens) if asynchronous else tokens
