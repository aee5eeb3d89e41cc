"""These routes validate the events that are posted to the API and send them to Kafka."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
import numpy as np
from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from reputed.events import MergeService
from reputed.lookup import AsyncLookup
from reputed.merges import refuse_cycles
from reputed.reads import NO_CATEGORY
from stream_app.api.gate import ADMIN, require
from stream_app.api.sender import Sender
from stream_app.codec.admission import Admitted
from stream_app.codec.decode import decode
from stream_app.codec.encode import encode
from stream_app.codec.layouts import CATALOG, LAYOUTS, RATINGS, Layout
from stream_app.codec.stamps import Stamps
from stream_app.scales import Scales
from stream_app.settings import Settings

MAX_EVENTS = 10_000
_LISTED = 100
# Splitting an array takes memory for each element before they can be counted.
_MOST_COMMAS = 1_000_000
# The other types in the catalog overrule or erase what users have said.
_FOR_WRITERS = ["service", "preference"]
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Accepted(BaseModel):
    """This response confirms that Kafka has the events."""

    accepted: int
    """How many events Kafka has."""


def event_routes(settings: Settings, sender: Sender, lookup: AsyncLookup) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["events"])
    for layout in LAYOUTS.values():
        one = {"$ref": f"#/components/schemas/{layout.name}"}
        schema = {"anyOf": [one, {"type": "array", "items": one, "maxItems": MAX_EVENTS}]}
        body = {"required": True, "content": {"application/json": {"schema": schema}}}
        router.post(
            f"/{layout.name}",
            name=f"send {layout.name}",
            status_code=202,
            response_model=Accepted,
            openapi_extra={"requestBody": body},
        )(_route(layout, settings, sender, lookup))
    return router


def event_schemas() -> dict[str, Any]:
    """The bodies are decoded as columns, so FastAPI does not know their models."""
    schemas: dict[str, Any] = {}
    for name, layout in LAYOUTS.items():
        schemas[name] = layout.adapter.json_schema(ref_template="#/components/schemas/{model}")
        schemas |= schemas[name].pop("$defs", {})
    return schemas


def _route(
    layout: Layout, settings: Settings, sender: Sender, lookup: AsyncLookup
) -> Callable[[Request], Awaitable[Any]]:
    async def send(request: Request) -> Any:
        """One event or an array. If any is bad, none is sent. It answers once Kafka has them."""
        body = await request.body()
        scales = await sender.scales() if layout is RATINGS else Scales()
        admitted = await asyncio.to_thread(_admit, layout, body, scales.fill_in(settings))
        if bad := admitted.refusals:
            detail = f"Nothing was sent: {len(bad):,} bad. Event {bad[0].position}: {bad[0].reason}"
            refused = [refusal._asdict() for refusal in bad[:_LISTED]]
            return JSONResponse({"detail": detail, "refused": refused}, 422)
        events = admitted.events
        scales.check(settings, events["category"].unique().sort())
        if layout is CATALOG:
            types = events["key"].str.json_path_match("$.type")
            if not types.is_in(_FOR_WRITERS).all():
                require(request.scope, ADMIN)
            if len(merges := events.filter(types == "merge_service")):
                sent = map(MergeService.model_validate_json, encode(layout, merges))
                await lookup.run(NO_CATEGORY, refuse_cycles(sent))
        await sender.send(layout, events)
        return Accepted(accepted=len(events))

    return send


def _admit(layout: Layout, body: bytes, settings: Settings) -> Admitted:
    if body.count(b",") > _MOST_COMMAS:
        raise HTTPException(413, f"The body has over {_MOST_COMMAS:,} values. Send it in parts.")
    try:
        parts: list[Any] = _split(body) if body.lstrip().startswith(b"[") else [body]
    except (msgspec.DecodeError, RecursionError) as error:
        raise HTTPException(422, f"The body is not readable JSON: {error}") from None
    if len(parts) > MAX_EVENTS:
        raise HTTPException(413, f"There are {len(parts):,} events; the limit is {MAX_EVENTS:,}.")
    stamps = Stamps.in_turn(np.full(len(parts), time.time() * 1000))
    return decode(layout, parts, stamps, settings)
