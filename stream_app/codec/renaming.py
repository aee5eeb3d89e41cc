"""This module reshapes a company's own JSON messages as events, for the workers to validate."""

from collections.abc import Mapping

import msgspec

from reputed.events import DEFAULT_CATEGORY, MAX_MESSAGE_BYTES
from stream_app.codec.layouts import OFFSET, SENT, Layout

_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_id = msgspec.json.Decoder(str | int).decode
_UNREADABLE = (msgspec.MsgspecError, UnicodeDecodeError, RecursionError)
_NULL = msgspec.Raw(b"null")


class Renamer:
    """A renamer moves a message's values from the source's field names to reputed's."""

    def __init__(self, layout: Layout, rename: Mapping[str, str], category: str | None) -> None:
        """A name in `rename` may reach into objects, as in `buyer.id`."""
        self._sources = {c.name: c.name for c in layout.fields if c.name not in rename}
        self._sources |= {field: name for name, field in rename.items() if field != "_"}
        self._category = category or DEFAULT_CATEGORY

    def reshape(
        self, value: bytes | None, timestamp: int, offset: int, origin: str
    ) -> tuple[str, bytes | None]:
        """Return the event's category and the new message.

        Unknown fields are dropped, and `origin` is added so that a dead letter can be traced.
        """
        category = self._category
        try:
            given = _split(value or b"")
            sent = max(timestamp, 0) / 1000
            event: dict[str, object] = {"category": category, "time": sent}
            # With its place in the source, an event that is copied twice replaces no later one.
            event |= {SENT: sent or None, OFFSET: offset}
            for field, name in self._sources.items():
                if (found := _find(given, name)) != _NULL:
                    event[field] = found
            value = msgspec.json.encode(event | {"origin": origin})
            if isinstance(named := event["category"], msgspec.Raw):
                category = str(_id(named))
        except _UNREADABLE:
            pass
        # One byte over is enough to be refused, and still fits in Kafka.
        return category, value and value[: MAX_MESSAGE_BYTES + 1]


def _find(fields: dict[str, msgspec.Raw], name: str) -> msgspec.Raw:
    if name in fields or "." not in name:
        return fields.get(name, _NULL)
    outer, _, inner = name.partition(".")
    try:
        return _find(_split(fields.get(outer, _NULL)), inner)
    except msgspec.ValidationError:
        return _NULL
