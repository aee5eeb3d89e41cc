"""Serve a worker's health checks and metrics over HTTP."""

import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable

import prometheus_client as prometheus
from aiohttp import web

from reputed.errors import ReputedError
from stream_app.service.monitoring.health import Health
from stream_app.service.monitoring.metrics import Metrics
from stream_app.settings import Settings

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def serve_health(settings: Settings, health: Health) -> AsyncIterator[None]:
    registry = prometheus.CollectorRegistry()
    registry.register(Metrics(health))
    prometheus.ProcessCollector(registry=registry)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(text=prometheus.generate_latest(registry).decode())

    port = settings.http_port or 0
    app = web.Application()
    app.router.add_get("/metrics", metrics)
    app.router.add_get("/live", _check(health.hangs))
    for path in ("/health", "/ready"):
        app.router.add_get(path, _check(health.problems))
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.http_host, port).start()
        except OSError as error:
            raise ReputedError(f"Cannot listen on --http-port {port}: {error.strerror}") from None
        log.info("Health check at http://%s:%d/health", *runner.addresses[0][:2])
        yield
    finally:
        await runner.cleanup()


def _check(problems: Callable[[], list[str]]) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def answer(_: web.Request) -> web.Response:
        found = problems()
        return web.json_response({"problems": found}, status=503 if found else 200)

    return answer
