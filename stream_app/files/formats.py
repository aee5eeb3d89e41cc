"""This module recognises a file's format from its content, and calls that format's reader."""

import codecs
import csv
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec
import polars as pl

from reputed.errors import ReputedError
from stream_app.codec.layouts import Layout
from stream_app.files.batches import Batch
from stream_app.files.cells import table_batches
from stream_app.files.headers import FileOptions
from stream_app.files.json_events import json_batches, split_array, split_lines
from stream_app.files.tables import read_delimited, read_parquet
from stream_app.files.unpacking import read_unpacked

_DAMAGE = (EOFError, zlib.error, csv.Error, msgspec.DecodeError, pl.exceptions.PolarsError)


def read_batches(path: Path, layout: Layout, options: FileOptions) -> Iterator[Batch]:
    """Read the file now, and return an iterator that converts its rows a batch at a time."""
    try:
        return _by_format(path, layout, options)
    except OSError as error:
        raise ReputedError(error.strerror or str(error)) from None
    except UnicodeDecodeError:
        raise ReputedError("not UTF-8 text. Save it as CSV in UTF-8") from None
    except RecursionError:
        raise ReputedError("its JSON is nested too deeply") from None
    except _DAMAGE as error:
        raise ReputedError(f"cannot be read: {str(error).splitlines()[0]}") from None


def _by_format(path: Path, layout: Layout, options: FileOptions) -> Iterator[Batch]:
    content, stored_bytes = read_unpacked(path)
    if content.startswith(b"PAR1"):
        return table_batches(read_parquet(content, stored_bytes, layout, options), layout, options)
    content = content.removeprefix(codecs.BOM_UTF8)
    if b"\n" not in content:
        content = content.replace(b"\r", b"\n")
    if not content or content.isspace():
        raise ReputedError("the file is empty")
    is_array = re.match(rb"\s*\[\s*\{", content)
    is_object = re.match(rb'\s*\{\s*"', content)
    if is_array or is_object or _is_named_json(path):
        messages, lines = split_array(content) if is_array else split_lines(content)
        return json_batches(messages, lines, layout, options)
    return table_batches(read_delimited(content, layout, options), layout, options)


def _is_named_json(path: Path) -> bool:
    """Such a file is read as JSON whatever it starts with, so that the error names the cause."""
    is_plain_json = path.name.removesuffix(".gz").endswith(".json")
    return is_plain_json or bool({".jsonl", ".ndjson"} & set(path.suffixes))
