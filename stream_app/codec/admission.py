"""This module validates a batch of events, whether they came as messages or as rows of a file.

Checks on whole columns accept the ordinary events. Each of the others goes to the pydantic model,
which alone refuses an event for its form and words the reason.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import msgspec
import polars as pl
from pydantic import ValidationError

from reputed.errors import InvalidEventError, describe
from reputed.events import DEFAULT_CATEGORY, MAX_MESSAGE_BYTES, Event
from reputed.times import DAY, SECOND, to_microseconds
from stream_app.codec.layouts import CATALOG, EVERY_CATEGORY, OFFSET, RATINGS, SENT, Layout
from stream_app.settings import Scale, Settings

# A category's "now" is its newest rating, so one wild clock must not be able to move it far.
MAX_TIME_AHEAD = DAY
# A forwarded copy also spells out the category and the times, and must still be within the limit.
_MOST_CONTENT = MAX_MESSAGE_BYTES - 2048

# No version is newer than its sending, or a wrong clock would shut out the edits that follow. But
# an edit that was stamped with its review's creation time is believed, if it is in the past.
_IS_LATER_EDIT = (pl.col("updated_at") != pl.col("time")) & pl.col("updated_at").is_between(
    pl.col(SENT) + SECOND, "arrival"
)
_IS_AHEAD = pl.col(SENT).is_between(1, "updated_at") & ~_IS_LATER_EDIT
_VERSION = pl.when(_IS_AHEAD).then(SENT).otherwise("updated_at")

canonical_json = msgspec.json.Encoder(order="sorted")


class Refusal(NamedTuple):
    """A refusal says which event of a batch is invalid, and why."""

    position: int
    reason: str


@dataclass(frozen=True)
class Admitted:
    """This holds a batch's valid events, and the refusals of the others."""

    events: pl.DataFrame
    positions: pl.Series
    """Where in the batch each event was."""
    refusals: list[Refusal]

    def since(self, position: int) -> Admitted:
        kept = self.positions >= position
        refusals = [refusal for refusal in self.refusals if refusal.position >= position]
        return Admitted(self.events.filter(kept), self.positions.filter(kept), refusals)


def admit(
    layout: Layout,
    batch: pl.DataFrame,
    read_fields: Callable[[int], object],
    settings: Settings,
) -> Admitted:
    """Validate a batch and fill in its defaults.

    `batch` has the layout's columns, null where absent. It also has `unread` (a field could not be
    converted), `arrival`, the `default_time` and `default_updated_at` of an event that has no time,
    and the `default_sent` and `default_offset` of one that is no copy. `read_fields` gives the
    fields at a position for the model to judge.
    """
    batch = batch.with_row_index("position")
    doubtful = batch.select(_doubt(layout)).to_series()
    refusals: list[Refusal] = []
    if doubtful.any():
        judged = []
        for position in doubtful.arg_true():
            try:
                event = layout.adapter.validate_python(read_fields(position))
                judged.append({"position": position, **_row(layout, event)})
            except ValidationError as error:
                refusals.append(Refusal(position, describe(error)))
            except InvalidEventError as error:
                refusals.append(Refusal(position, str(error)))
        accepted = pl.DataFrame(judged, schema={"position": pl.UInt32, **layout.schema})
        context = batch.drop("position", *layout.schema)[accepted["position"]]
        batch = pl.concat([batch.filter(~doubtful), accepted.hstack(context).select(batch.columns)])

    batch = _with_defaults(layout, batch)
    scales = tuple(settings.scales.items())
    for breach, reason in _breaches(layout, settings.scale, scales, settings.is_cluster):
        broken = batch.select(breach.fill_null(False)).to_series()
        if broken.any():
            refused = batch.filter(broken).select("position", reason)
            refusals += map(Refusal._make, refused.iter_rows())
            batch = batch.filter(~broken)
    batch = batch.with_columns(updated_at=_VERSION)
    return Admitted(batch[layout.schema.names()], batch["position"], sorted(refusals))


@cache
def _doubt(layout: Layout) -> pl.Expr:
    """Return an expression that is true for the rows which the model must validate."""
    lacks_key = pl.any_horizontal(pl.col(layout.key).is_null())
    if layout.has_two_keys:
        lacks_key &= pl.col(str(layout.own_id)).is_null()
    doubts = [pl.col("unread"), lacks_key]
    stands = ~pl.col("retracted").fill_null(False)
    doubts += [stands & pl.col(name).is_null() for name in layout.needed]
    for column in layout.columns:
        values = pl.col(column.name)
        limits = column.limits
        if "maxLength" in limits:
            # Bytes are free to count and never fewer than characters.
            shortest = limits.get("minLength", 0)
            longest = limits["maxLength"]
            doubts.append(~values.str.len_bytes().is_between(shortest, longest))
        if "enum" in limits:
            doubts.append(~values.is_in(limits["enum"]))
        if column.kind == "number":
            doubts.append(~values.is_finite())
    return pl.any_horizontal(doubts).fill_null(False)


def _row(layout: Layout, event: Event) -> dict[str, Any]:
    fields = dict(event)
    if layout is CATALOG:
        fields |= _catalog_fields(event)
    row = {}
    for column in layout.columns:
        value = fields[column.name]
        if value is not None and column.kind == "instant":
            value = to_microseconds(value)
        elif value is not None and column.kind == "json":
            encoded = canonical_json.encode(value)
            if len(encoded) > _MOST_CONTENT:
                raise InvalidEventError(f"the event is over the limit of {_MOST_CONTENT} bytes")
            value = encoded.decode()
        row[column.name] = value
    return row


def _catalog_fields(event: Event) -> dict[str, Any]:
    key = event.model_dump(include={"type", *event.key_fields}, exclude_none=True)
    body = event.model_dump(exclude=set(Event.model_fields), exclude_none=True)
    return {
        "category": EVERY_CATEGORY if event.concerns_every_category else event.category,
        "key": canonical_json.encode(key).decode(),
        "body": key if event.retracted else body,
    }


def _with_defaults(layout: Layout, batch: pl.DataFrame) -> pl.DataFrame:
    undated = pl.col("default_updated_at")
    if layout is not CATALOG:
        # In a file this makes the version unknown, so it withdraws all that came before it.
        undated = pl.when("retracted").then("default_time").otherwise(undated)
    batch = batch.with_columns(
        pl.min_horizontal(pl.coalesce(SENT, "default_sent"), "arrival"),
        pl.col(OFFSET).fill_null(pl.col("default_offset")),
        pl.col("category").fill_null(DEFAULT_CATEGORY),
        pl.col("retracted").fill_null(False),
        time=pl.coalesce("time", "default_time"),
        updated_at=pl.coalesce("updated_at", "time", undated),
    )
    if layout is CATALOG or not batch["retracted"].any():
        return batch
    return batch.with_columns(layout.retracted_values)


@cache
def _breaches(
    layout: Layout, scale: Scale, scales: tuple[tuple[str, Scale], ...], is_cluster: bool
) -> list[tuple[pl.Expr, pl.Expr]]:
    """Return the rules that need more than the event itself, each with its reason."""
    latest = pl.max_horizontal("time", "updated_at")
    breaches = [
        (
            latest > pl.col("arrival") + MAX_TIME_AHEAD,
            pl.format(
                "time or updated_at: {} is more than a day after the event was sent, or after 2100",
                latest.cast(pl.Datetime("us")).dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
            ),
        )
    ]
    if is_cluster:
        # An empty pair of braces would scatter the category's keys over the slots.
        reason = pl.lit("category: on Redis Cluster it cannot start with }")
        breaches.append((pl.col("category").str.starts_with("}"), reason))
    if layout is RATINGS:
        low = _per_category(scale.low, {category: own.low for category, own in scales})
        high = _per_category(scale.high, {category: own.high for category, own in scales})
        reason = pl.format("score: {} is outside the scale {} to {}", "score", low, high)
        breaches.append((~pl.col("score").is_between(low, high), reason))
    return breaches


def _per_category(default: float, others: dict[str, float]) -> pl.Expr:
    if not others:
        return pl.lit(default, pl.Float64)
    return pl.col("category").replace_strict(others, default=default, return_dtype=pl.Float64)
