"""This module assembles the API from its routes, error handlers, health checks and dashboard."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import prometheus_client as prometheus
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from reputed.console import Console
from reputed.errors import NotFoundError, ReputedError, UnavailableError
from reputed.lookup import AsyncLookup
from stream_app.api.console import console_routes
from stream_app.api.events import event_routes, event_schemas
from stream_app.api.exports import export_routes
from stream_app.api.gate import Gate
from stream_app.api.results import result_routes
from stream_app.api.sender import Sender
from stream_app.settings import Settings

_DASHBOARD = Path(__file__).with_name("dashboard")
_STATUSES = {UnavailableError: 503, NotFoundError: 404, ReputedError: 422, ClientDisconnect: 400}


class Problem(BaseModel):
    """An error response has this body."""

    detail: str


def create_app(settings: Settings, on_ready: Callable[[], None]) -> FastAPI:
    url = settings.redis.get_secret_value()
    sender = Sender(settings)
    lookup = AsyncLookup(url, namespace=settings.namespace)
    console = Console(url, namespace=settings.namespace)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with lookup:
            with console:
                await sender.scales()
                on_ready()
                yield
                await sender.close()

    app = FastAPI(
        title="reputed",
        version=version("reputed"),
        lifespan=lifespan,
        # These two pages load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={status: {"model": Problem} for status in (422, "4XX", 503)},
    )
    app.include_router(result_routes(lookup, console))
    app.include_router(console_routes(console))
    app.include_router(export_routes(console))
    app.include_router(event_routes(settings, sender, lookup))
    document = app.openapi()
    document["components"]["schemas"] |= event_schemas()
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}] if settings.has_keys else []
    app.openapi = lambda: document  # type: ignore[method-assign]
    for kind in (*_STATUSES, RequestValidationError):
        app.add_exception_handler(kind, _answer_error)
    # Prometheus misses a counter's first increase unless it has seen the counter at zero.
    answers = Counter({500: 0, 503: 0})
    app.add_middleware(Gate, settings=settings, answers=answers)
    _add_health(app, lookup, sender, answers)
    app.add_route("/", lambda _: FileResponse(_DASHBOARD / "index.html"))
    app.mount("/dashboard", StaticFiles(directory=_DASHBOARD))
    return app


async def _answer_error(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        problems = map(_in_words, error.errors()[:5])
        return JSONResponse({"detail": "; ".join(problems)}, 422)
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    retry = {"Retry-After": "1"} if status == 503 else None
    return JSONResponse({"detail": str(error)}, status, retry)


def _in_words(problem: dict[str, Any]) -> str:
    where, *path = problem["loc"]
    parts = [f"entry {part + 1}" if isinstance(part, int) else part for part in path]
    return f"{', '.join(parts) or where}: {problem['msg'].removeprefix('Value error, ')}"


class _Answers(Collector):
    """This collector reports to Prometheus how many responses had each status."""

    def __init__(self, answers: Counter[int]) -> None:
        self._answers = answers

    def collect(self) -> list[CounterMetricFamily]:
        counter = CounterMetricFamily("reputed_http_answers", "By status.", labels=["status"])
        for status, count in list(self._answers.items()):
            counter.add_metric([str(status)], count)
        return [counter]


def _add_health(app: FastAPI, lookup: AsyncLookup, sender: Sender, answers: Counter[int]) -> None:
    registry = prometheus.CollectorRegistry()
    registry.register(_Answers(answers))
    prometheus.ProcessCollector(registry=registry)

    async def ready(_: Request) -> JSONResponse:
        found = await asyncio.gather(lookup.grade(0), sender.check(), return_exceptions=True)
        # Anyone may ask, so this names no address.
        problems = [
            f"{server} is not answering"
            for server, outcome in zip(("Redis", "Kafka"), found, strict=True)
            if isinstance(outcome, Exception)
        ]
        return JSONResponse({"problems": problems}, 503 if problems else 200)

    for path in ("/health", "/ready"):
        app.add_route(path, ready)
    app.add_route("/live", lambda _: JSONResponse({"problems": []}))
    app.add_route("/metrics", lambda _: PlainTextResponse(prometheus.generate_latest(registry)))
