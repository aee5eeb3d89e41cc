"""This module decodes one JSON message at a time, for the pydantic model to validate."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import accumulate
from typing import Any

import msgspec

from reputed.errors import InvalidEventError
from reputed.events import MAX_MESSAGE_BYTES
from stream_app.codec.layouts import Layout
from stream_app.codec.messages import UNREADABLE, Messages

Keys = Mapping[str, str]
"""The key under which messages hold each field. They lack any field that is not listed."""

MAX_NESTING = 200

_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)
_DEPTH_STEP = {b"[": 1, b"{": 1, b"]": -1, b"}": -1}
_BAD_JSON = (msgspec.MsgspecError, UnicodeDecodeError)
_split_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def _checked_value(messages: Messages, position: int) -> bytes:
    """Return one message, or raise `InvalidEventError` if it is null or over a limit."""
    size = messages.lengths[position]
    if size == UNREADABLE:
        raise InvalidEventError("the batch at this offset is damaged, or unpacks to over 256 MiB")
    if size > MAX_MESSAGE_BYTES:
        raise InvalidEventError(f"the message has {size} bytes; the limit is {MAX_MESSAGE_BYTES}")
    if (message := messages.value(position, MAX_MESSAGE_BYTES)) is None:
        raise InvalidEventError('the value is null; to withdraw an event send "retracted": true')
    if message.count(b"[") + message.count(b"{") > MAX_NESTING:
        steps = (_DEPTH_STEP.get(token[0], 0) for token in _STRING_OR_BRACKET.finditer(message))
        if any(depth > MAX_NESTING for depth in accumulate(steps)):
            raise InvalidEventError(f"the message is nested more than {MAX_NESTING} levels deep")
    return message


def read_fields(
    layout: Layout, messages: Messages, position: int, keys: Keys | None = None
) -> dict[str, Any]:
    """Decode one message's known fields, for the model to validate. The others are skipped."""
    raw = split_object(messages, position)
    keys = _own_keys(layout) if keys is None else keys
    try:
        return {name: msgspec.json.decode(raw[key]) for name, key in keys.items() if key in raw}
    except _BAD_JSON as error:
        raise _unreadable(error) from None


def split_object(messages: Messages, position: int) -> dict[str, msgspec.Raw]:
    """Return one message's values by key, still encoded."""
    try:
        return _split_fields(_checked_value(messages, position))
    except _BAD_JSON as error:
        raise _unreadable(error) from None


def _unreadable(error: Exception) -> InvalidEventError:
    # msgspec says this of half a surrogate pair too.
    cause = str(error).replace("Input data was truncated", "it, or an escape, is cut short")
    return InvalidEventError(f"not a readable JSON object: {cause}")


@cache
def _own_keys(layout: Layout) -> Keys:
    return {column.name: column.name for column in layout.fields}
