"""This module matches a file's column names to the events' fields."""

import re
from argparse import Namespace
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from typing import Literal, Self

from reputed.errors import ReputedError
from stream_app.codec.layouts import CATALOG, Layout

SKIP = "_"

_THINGS = "service item product movie film book place seller shop store business vendor listing"
_PEOPLE = "user rater reviewer customer buyer author member"
_USUAL_NAMES = {
    "user_id": [f"{word}{end}" for word in _PEOPLE.split() for end in ("id", "")],
    "service_id": [f"{word}{end}" for word in _THINGS.split() for end in ("id", "")],
    "transaction_id": ["transaction", "orderid", "order"],
    "score": ["rating", "stars", "starrating", "overall"],
    "time": [
        "timestamp",
        "datetime",
        "date",
        "createdat",
        "ratedat",
        "reviewdate",
        "unixreviewtime",
    ],
    "text": ["review", "reviewtext", "reviewbody", "comment"],
    "verified": ["verifiedpurchase"],
    "outcome": ["status"],
}


@dataclass(frozen=True)
class FileOptions:
    """These options from the command line say how to read a file."""

    columns: Sequence[str] = ()
    """Fields by position."""
    rename: dict[str, str] = field(default_factory=dict)
    """From the file's names to fields."""
    category: str | None = None
    """For rows that have none."""
    dates: Literal["day-first", "month-first"] | None = None
    skip_bad_rows: bool = False

    @classmethod
    def of(cls, arguments: Namespace) -> Self:
        given = {option.name: getattr(arguments, option.name) for option in fields(cls)}
        given["rename"] = dict(arguments.rename)
        return cls(**given)


def required(layout: Layout) -> tuple[str, ...]:
    return ("type",) if layout is CATALOG else tuple(dict.fromkeys((*layout.key, *layout.needed)))


def _missing(layout: Layout, given: Collection[str]) -> list[str]:
    key = (str(layout.own_id),) if layout.own_id in given else layout.key
    # A file of retractions needs only the key.
    wanted = (*key, *(() if "retracted" in given else layout.needed))
    return [n for n in required(layout) if n not in given and (layout is CATALOG or n in wanted)]


def check_options(layout: Layout, options: FileOptions) -> None:
    known = [column.name for column in layout.fields]
    named = [name for name in (*options.columns, *options.rename.values()) if name != SKIP]
    for name in named:
        if name not in known:
            raise ReputedError(f"{name!r} is not a field. The fields are {', '.join(known)}.")
        if named.count(name) > 1:
            raise ReputedError(f"Two columns are given as {name}.")
    if options.columns and (missing := _missing(layout, options.columns)):
        raise ReputedError(f"--columns lacks {', '.join(sorted(missing))}.")


def candidates(names: Sequence[str], layout: Layout, options: FileOptions) -> dict[str, list[int]]:
    """Return, for each field, the positions of the columns whose names match it best."""
    plain = [_plain(name) for name in names]
    renamed = {_plain(name): to for name, to in options.rename.items()}
    free = [name if name not in renamed else None for name in plain]
    found = {}
    for column in layout.fields:
        usual = _USUAL_NAMES.get(column.name, [])
        claims = (
            [i for i, name in enumerate(names) if options.rename.get(name) == column.name],
            [i for i, name in enumerate(plain) if renamed.get(name) == column.name],
            [i for i, name in enumerate(free) if name == _plain(column.name)],
            [i for i, name in enumerate(free) if name in usual and name.endswith("id")],
            [i for i, name in enumerate(free) if name in usual],
        )
        if best := next((claim for claim in claims if claim), None):
            found[column.name] = best
    return found


def positions(names: Sequence[str], layout: Layout, options: FileOptions) -> dict[str, int]:
    if options.columns:
        if len(options.columns) > len(names):
            raise ReputedError(
                f"--columns names {len(options.columns)}, but there are {len(names)}"
            )
        return {name: i for i, name in enumerate(options.columns) if name != SKIP}
    have = ", ".join(repr(name[:40]) for name in names[:20])
    for name in options.rename:
        if _plain(name) not in map(_plain, names):
            raise ReputedError(f"--rename names {name!r}, but the columns are {have}")
    found = candidates(names, layout, options)
    measures = _measures(names, layout, options)
    missing = _missing(layout, found)
    # A column of users under an unusual name must not turn every rater into a guest.
    has_unknown = len(names) > len(found) + len(measures)
    if has_unknown and {"rating_id", "score"} <= found.keys() and "user_id" not in found:
        missing = ["user_id", *missing]
    if missing:
        raise ReputedError(
            f"no column for {', '.join(missing)} among {have}. Add it or, for the command's FILE, "
            f"use --rename NAME={missing[0]} or --columns {','.join(required(layout))},time"
        )
    for name, rivals in found.items():
        if len(rivals) > 1:
            first, second = (names[i] for i in rivals[:2])
            raise ReputedError(
                f"both {first!r} and {second!r} could be {name}. "
                f"Choose with --rename {first}={name}"
            )
    return {name: rivals[0] for name, rivals in found.items()} | measures


def _measures(names: Sequence[str], layout: Layout, options: FileOptions) -> dict[str, int]:
    """Find the columns that each hold one aspect or metric, such as `metrics.late`."""
    objects = {column.name for column in layout.columns if column.kind == "json"} - {"body"}
    found = {}
    for position, name in enumerate(names):
        outer, _, inner = name.partition(".")
        if inner and outer.casefold() in objects and name not in options.rename:
            if (measure := f"{outer.casefold()}.{inner}") in found:
                raise ReputedError(f"two columns are named {name!r}")
            found[measure] = position
    return found


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
