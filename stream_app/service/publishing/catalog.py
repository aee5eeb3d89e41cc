"""Publish the descriptions and the merges of services, and the values of their attributes."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from stream_app.engine.recommendations.catalog_records import attribute_record, service_record
from stream_app.engine.state.ledger import Ledger
from stream_app.service.publishing.diff import Write, assignments
from stream_app.service.publishing.fence import Command
from stream_app.service.publishing.writer import Writer
from workers.arrays import Flags

_SERVICES_PER_TURN = 5_000


async def mark_whole_catalog(
    ledger: Ledger, writer: Writer, categories: list[int], offsets: dict[str, int]
) -> None:
    """Have all that we know of these categories written again, and the rest removed."""
    dirty = ledger.dirty
    merged = np.fromiter(ledger.merges.into, np.int64)
    dirty.mark_descriptions(merged[np.isin(ledger.services.category[merged], categories)].tolist())
    for code in categories:
        described = ledger.descriptions.of(code)
        dirty.mark_descriptions(described.offers)
        dirty.mark_attributes((code, name) for name in described.values)
    async for code, part, fields in writer.scan(categories, ("services", "merges", "attributes")):
        names = pl.Series(list(fields))
        if part == "attributes":
            dirty.mark_attributes((code, name) for name in names)
            continue
        services = ledger.services.find(np.full(len(names), code), names)
        dirty.mark_descriptions(services[services >= 0].tolist())
        if strangers := names.filter(services < 0).to_list():
            await writer.write([(code, [Command("HDEL", part, strangers)])], offsets)


def catalog_writes(ledger: Ledger, ours: Flags) -> Iterator[Write]:
    """Take some of what has changed in our categories, and yield its writes."""
    services = ledger.dirty.take_descriptions(ours, _SERVICES_PER_TURN)
    if len(services):
        records = pl.Series([service_record(ledger, s) for s in services.tolist()], dtype=pl.String)
        categories = ledger.services.category[services]
        names = ledger.services.names(services)
        yield from assignments("services", categories, names, records)
        into = np.array([ledger.merges.into.get(service, -1) for service in services.tolist()])
        yield from assignments("merges", categories, names, ledger.services.names(into))
    for code, name in ledger.dirty.take_attributes(ours):
        if record := attribute_record(ledger, code, name):
            yield code, [Command("HSET", "attributes", [name, record])]
        else:
            yield code, [Command("HDEL", "attributes", [name])]
