"""This module decodes JSON messages into a data frame of valid events."""

from collections.abc import Sequence

import polars as pl

from stream_app.codec.admission import Admitted, admit
from stream_app.codec.fields import read_columns
from stream_app.codec.layouts import Layout
from stream_app.codec.messages import Messages
from stream_app.codec.objects import read_fields
from stream_app.codec.stamps import Stamps
from stream_app.settings import Settings


def decode(
    layout: Layout,
    messages: Messages | Sequence[bytes | None],
    stamps: Stamps,
    settings: Settings,
    columns: pl.DataFrame | None = None,
) -> Admitted:
    """Decode and validate messages. Their `columns` may have been read already."""
    packed = messages if isinstance(messages, Messages) else Messages.of(messages)
    batch = read_columns(layout, packed) if columns is None else columns
    batch = batch.hstack(stamps.defaults())
    return admit(layout, batch, lambda at: read_fields(layout, packed, at), settings)
