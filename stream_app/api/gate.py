"""This middleware checks each request's key, origin and size before any route sees it."""

import hashlib
import re
from collections import Counter

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stream_app.settings import Settings

MAX_BODY_BYTES = 16 * 1024 * 1024
PUBLIC = "public"
READ = "read"
WRITE = "write"
ADMIN = "admin"
_ALL_ROLES = {PUBLIC, READ, WRITE, ADMIN}
_LOOPBACK = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
# Any other path needs a write key to post, and a read key to get. Any key may ask what it is.
_ROLES = {"/v1/choice": READ, "/v1/public/reviews": PUBLIC, "/v1/key": None}
_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]
_KEYS = {
    PUBLIC: "a public, read or admin key",
    READ: "a read or admin key",
    WRITE: "an admin key or, for ratings, transactions, services and preferences, a write key",
    ADMIN: "an admin key",
}
_TOO_LARGE = f"The body is over the limit of {MAX_BODY_BYTES} bytes. Send it in parts."


class Gate:
    """The gate refuses requests that are not allowed, and counts all responses by status.

    It puts the caller's `roles` in the request's scope, for routes that need a further check.
    """

    def __init__(self, app: ASGIApp, settings: Settings, answers: Counter[int]) -> None:
        self._app = app
        self._answers = answers
        self._roles: dict[bytes, set[str]] = {}
        for roles, keys in (
            ({PUBLIC}, settings.public_keys),
            ({PUBLIC, READ}, settings.read_keys),
            ({WRITE}, settings.write_keys),
            (_ALL_ROLES, settings.admin_keys),
        ):
            for key in keys:
                self._roles.setdefault(_digest(key.get_secret_value()), set()).update(roles)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        size = 0
        has_answered = False

        async def receive_within_limit() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > MAX_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def send_guarded(message: Message) -> None:
            nonlocal has_answered
            if message["type"] == "http.response.start":
                has_answered = True
                message["headers"] = [*message["headers"], *_HEADERS]
                self._answers[message["status"]] += 1
            await send(message)

        try:
            self._admit(scope)
            app = self._app
        except HTTPException as refusal:
            app = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        try:
            return await app(scope, receive_within_limit, send_guarded)
        except Exception:
            if not has_answered:
                failure = JSONResponse({"detail": "An internal error. The log has it."}, 500)
                await failure(scope, receive, send_guarded)
            raise

    def _admit(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        # A site can point its own name at this machine, and so become our origin.
        if not (self._roles or _LOOPBACK.fullmatch(headers.get("host", "localhost"))):
            raise HTTPException(403, "Without API keys, the host must be localhost or 127.0.0.1.")
        if not scope["path"].startswith("/v1/"):
            return
        if _is_foreign(headers):
            raise HTTPException(403, "A page from another origin may not use this API.")
        scope["roles"] = self._roles_of(headers) if self._roles else _ALL_ROLES
        is_post = scope["method"] == "POST"
        if role := _ROLES.get(scope["path"], WRITE if is_post else READ):
            require(scope, role)
        if is_post:
            if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            if not headers.get("content-type", "").lower().startswith("application/json"):
                raise HTTPException(415, "Send the header Content-Type: application/json.")

    def _roles_of(self, headers: Headers) -> set[str]:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (roles := self._roles.get(_digest(key.strip()))):
            return roles
        challenge = {"WWW-Authenticate": "Bearer"}
        raise HTTPException(401, "Send a valid API key, as Authorization: Bearer KEY.", challenge)


def require(scope: Scope, role: str) -> None:
    if role not in scope["roles"]:
        raise HTTPException(403, f"This needs {_KEYS[role]}.")


def _is_foreign(headers: Headers) -> bool:
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _digest(key: str) -> bytes:
    """Hash a key, so that the time taken to look it up reveals nothing about it."""
    return hashlib.sha256(key.encode()).digest()
