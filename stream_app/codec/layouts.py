"""This module derives the columns of each kind of event from its pydantic model.

A frame of events has `category`, the key columns, `time` and `updated_at` (microseconds),
`retracted`, when each was sent, and the content columns. Decoders, files, state and checkpoints all
use this form.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import polars as pl
from pydantic import TypeAdapter

from reputed.events import CatalogEvent, Event, Rating, Transaction

Kind = Literal["id", "instant", "flag", "number", "text", "choice", "json"]

DTYPES: dict[Kind, type[pl.DataType]] = {
    "id": pl.String,
    "instant": pl.Int64,
    "flag": pl.Boolean,
    "number": pl.Float64,
    "text": pl.String,
    "choice": pl.String,
    "json": pl.String,
}
_KINDS: dict[frozenset[str], Kind] = {
    frozenset({"string", "integer"}): "id",
    frozenset({"string", "number"}): "instant",
    frozenset({"boolean"}): "flag",
    frozenset({"number"}): "number",
    frozenset({"integer"}): "number",
    frozenset({"string"}): "text",
}

SENT = "reputed_sent_at"
OFFSET = "reputed_offset"
"""The columns that say in which order events were sent. A `SENT` of 0 is unknown."""

EVERY_CATEGORY = ""
"""The category of events that concern them all. No real one is empty."""


@dataclass(frozen=True)
class Column:
    """A column describes one field of an event: its name, its kind and its limits."""

    name: str
    kind: Kind
    limits: dict[str, Any] = field(default_factory=dict)
    """Keywords of the field's JSON Schema, such as `maxLength`."""


@dataclass(frozen=True, eq=False)
class Layout:
    """A layout describes the events on one input topic: their model, columns and key."""

    name: str
    """The last part of the topic's name."""
    adapter: TypeAdapter[Any]
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    needed: tuple[str, ...] = ()
    own_id: str | None = None
    """An event that has this field is known by it alone, whoever its user and its service are."""

    @property
    def has_two_keys(self) -> bool:
        return self.own_id is not None and self.own_id not in self.key

    @cached_property
    def retracted_values(self) -> list[pl.Expr]:
        """These expressions null the columns that a retraction does not keep."""
        stands = ~pl.col("retracted")
        values: list[pl.Expr] = [pl.when(stands).then(name) for name in self.content]
        if self.has_two_keys:
            is_kept = stands | pl.col(str(self.own_id)).is_null()
            values += [pl.when(is_kept).then(name) for name in self.key]
        return values

    @cached_property
    def fields(self) -> tuple[Column, ...]:
        """These are the fields that any type of event on this topic may have."""
        schema = self.adapter.json_schema()
        models = [schema, *schema.get("$defs", {}).values()]
        return tuple({c.name: c for model in models for c in _columns(model)}.values())

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema({column.name: DTYPES[column.kind] for column in self.columns})

    @cached_property
    def content(self) -> tuple[str, ...]:
        """These columns hold an event's value, in the order in which they break ties."""
        others = {*self.key, self.own_id, *Event.model_fields}
        return tuple(column.name for column in self.columns if column.name not in others)


def nulls(kind: Kind, length: int) -> pl.Series:
    return pl.Series([None], dtype=DTYPES[kind]).new_from_index(0, length)


def unread_columns(layout: Layout, count: int) -> pl.DataFrame:
    """Return rows with no values, which leave every message for the model to validate."""
    return pl.DataFrame(schema=layout.schema).clear(count).with_columns(unread=True)


def _columns(model_schema: dict[str, Any]) -> tuple[Column, ...]:
    columns = []
    for name, schema in model_schema.get("properties", {}).items():
        forms = [form for form in schema.get("anyOf", [schema]) if form.get("type") != "null"]
        kind = _KINDS.get(frozenset(form.get("type") for form in forms), "json")
        columns.append(Column(name, "choice" if "enum" in forms[0] else kind, forms[0]))
    return tuple(columns)


def _layout(name: str, model: type[Event], own_id: str) -> Layout:
    columns = _columns(model.model_json_schema())
    return Layout(name, TypeAdapter(model), columns, model.key_fields, model.needed_fields, own_id)


RATINGS = _layout("ratings", Rating, "rating_id")
TRANSACTIONS = _layout("transactions", Transaction, "transaction_id")
# Catalog events are few and of many types, so each keeps its own fields together as JSON.
CATALOG = Layout(
    "catalog",
    TypeAdapter(CatalogEvent),
    (*_columns(Event.model_json_schema()), Column("key", "id"), Column("body", "json")),
    key=("key",),
)
LAYOUTS = {layout.name: layout for layout in (RATINGS, TRANSACTIONS, CATALOG)}
