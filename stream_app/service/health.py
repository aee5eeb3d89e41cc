"""The worker's health check, on loopback."""

import contextlib
import logging
from collections.abc import AsyncIterator, Callable

from aiohttp import web

from reputed.errors import ReputedError

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def serve_health(port: int, problems: Callable[[], list[str]]) -> AsyncIterator[None]:
    async def health(_: web.Request) -> web.Response:
        found = problems()
        return web.json_response({"problems": found[:20]}, status=503 if found else 200)

    app = web.Application()
    app.router.add_get("/health", health)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
        except OSError as error:
            raise ReputedError(f"Cannot listen on --http-port {port}: {error.strerror}") from None
        log.info("Health check at http://127.0.0.1:%d/health", runner.addresses[0][1])
        yield
    finally:
        await runner.cleanup()
