"""Turn rows of a ledger's tables into the entries that a moderator reads."""

import hashlib
import json

import numpy as np

from reputed.answers import Entry
from reputed.events import Event
from reputed.times import from_microseconds
from stream_app.codec.encode import encode
from stream_app.codec.layouts import CATALOG, RATINGS, Layout
from stream_app.engine.catalog.alert_ids import AlertId
from stream_app.engine.inspection.selections import rated_services
from stream_app.engine.state.guests import without_guests
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.tables.table import ERASED
from workers.arrays import Ints

# A page of verdicts with all their keys could be too large for one reply.
_LEFT_OUT = Event.model_fields.keys() - {"category"} | {"rating_keys"}


def entries(ledger: Ledger, layout: Layout, rows: Ints) -> dict[int, Entry]:
    """Return the entries by row. A row that has been erased has none."""
    table = ledger.tables[layout]
    rows = rows[table["saved_in"][rows] != ERASED]
    if layout is not CATALOG:
        # A retraction by an event's own id no longer says whose it was, and may be an erasure.
        rows = rows[table["user_id"][rows] >= 0]
    if not len(rows):
        return {}
    events = table.events(rows)
    events = without_guests(events) if layout is RATINGS else events
    bodies = [json.loads(message) for message in encode(layout, events)]
    if layout is CATALOG:
        services = _catalog_services(ledger, rows, bodies)
        keys = [
            hashlib.sha256(key.encode()).hexdigest() for key in events["category"] + events["key"]
        ]
    else:
        services = table["service_id"][rows]
        keys = ledger.rating_keys.spelled(rows) if layout is RATINGS else _order_keys(bodies)
    found = {}
    for row, body, service, key in zip(rows.tolist(), bodies, services.tolist(), keys, strict=True):
        category, service_id, name = names_of(ledger, service) if service >= 0 else (None,) * 3
        time = int(table["time"][row])
        found[row] = Entry(
            key=f"{key} {category}" if layout is RATINGS else key,
            type=body.get("type") or layout.name.removesuffix("s"),
            category=category or body.get("category"),
            service_id=service_id,
            name=name,
            time=from_microseconds(time) if time else None,
            retracted=bool(table["retracted"][row]),
            event={k: v for k, v in body.items() if v is not None and k not in _LEFT_OUT},
        )
    return found


def names_of(ledger: Ledger, service: int) -> tuple[str, str, str | None]:
    """Return a service's category, id and name."""
    category = int(ledger.services.category[service])
    name = ledger.descriptions.of(category).names.get(service)
    return ledger.category_names[category], ledger.services.table().name(service), name


def _order_keys(bodies: list[dict[str, object]]) -> list[str]:
    return [json.dumps([body["category"], body["transaction_id"]]) for body in bodies]


def _catalog_services(ledger: Ledger, rows: Ints, bodies: list[dict[str, str]]) -> Ints:
    index = ledger.catalog_index
    services = index["service"][rows]
    by_rating = index["rating"][rows] >= 0
    services[by_rating] = rated_services(ledger, index["rating"][rows][by_rating])
    for place, body in enumerate(bodies):
        if alert := AlertId.parse(body.get("alert_id", "")):
            services[place] = np.append(ledger.resolutions.services_with([alert.service]), -1)[0]
    return services
