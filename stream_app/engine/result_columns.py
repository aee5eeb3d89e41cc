"""Carry result models in columns, so that Polars can write a larger result around them.

They travel as JSON, and get their types back only to be written, since Polars cannot join every
nested type.
"""

import types
from collections.abc import Sequence
from datetime import date
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin

import polars as pl
from pydantic import BaseModel
from pydantic_core import to_json

_PLAIN = {str: pl.String(), int: pl.Int64(), float: pl.Float64(), date: pl.Date()}


def column(name: str, values: Sequence[object]) -> pl.Series:
    """Return result models, or lists of them, as a column. None is null."""
    encoded = [None if value is None else to_json(value).decode() for value in values]
    return pl.Series(name, encoded, pl.String)


def typed(name: str, model: type[BaseModel]) -> pl.Expr:
    """Give such a column the type of the model's field of the same name."""
    return pl.col(name).str.json_decode(_type_of_field(name, model))


@cache
def _type_of_field(name: str, model: type[BaseModel]) -> pl.DataType:
    return _type_of(model.model_fields[name].annotation)


def _type_of(annotation: Any) -> pl.DataType:
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin in (Union, types.UnionType):
        return _type_of(arguments[0])
    if origin is Literal:
        return pl.String()
    if origin is list:
        return pl.List(_type_of(arguments[0]))
    if origin is dict:
        return pl.Map(*map(_type_of, arguments))
    if annotation in _PLAIN:
        return _PLAIN[annotation]
    return pl.Struct({name: _type_of_field(name, annotation) for name in annotation.model_fields})
