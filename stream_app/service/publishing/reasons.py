"""Put into words what lies behind a change of grade."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from reputed.events import CONTESTED, DEFECTS
from stream_app.engine.state.dirty import Ruling
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.tables.columns import Columns
from workers.arrays import Floats, Ints

_COUNTS = {
    "ratings": "its ratings",
    "discounted": "its discounted ratings",
    "orders": "its orders",
    "bad_orders": "its bad orders",
}
_CAPS = {CONTESTED: "Contested complaints hold", DEFECTS: "Too many bad orders hold"}
_RULINGS = {
    Ruling.ON_RATING: "A ruling on one of its ratings was given or undone.",
    Ruling.ON_ACCOUNT: "A ruling on one of its raters was given or undone.",
    Ruling.VERDICT: "A verdict on one of its cases was given or undone.",
    Ruling.RULE: "A rule was stated, changed or removed.",
    Ruling.MERGE: "A merge with another service was made or undone.",
}


class Reasons:
    """This knows how each service stood when it got its grade, to compare with its next one."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._then = Columns(
            since=(np.int64, 0),
            score=(np.float64, np.nan),
            was_capped=(np.bool_, False),
            **dict.fromkeys(_COUNTS, (np.int32, 0)),
        )
        self._borders: dict[int, tuple[Floats | None, Floats | None]] = {}

    def move_borders(self, category: int, borders: Floats | None) -> None:
        self._borders[category] = self._borders.get(category, (None, None))[1], borders

    def note(self, services: Ints, records: pl.DataFrame, since: int) -> None:
        """These services got their grades with these records, from what was sent up to `since`."""
        self._then.grow_to(len(self._ledger.services))
        self._then["since"][services] = since
        self._then["score"][services] = records["score"].to_numpy()
        self._then["was_capped"][services] = records["capped_by"].is_not_null().to_numpy()
        for name in ("ratings", "discounted"):
            self._then[name][services] = records[name].fill_null(0).to_numpy()
        orders = self._ledger.profile_counts.orders(services)
        self._then["orders"][services], self._then["bad_orders"][services] = orders

    def since(self, services: Ints) -> Ints:
        return self._then["since"][services]

    def of(self, changed: pl.DataFrame) -> list[str]:
        """The records have `previous` and `cause` too."""
        orders, bad = self._ledger.profile_counts.orders(changed["service"].to_numpy())
        rows = changed.with_columns(orders=orders, bad_orders=bad).iter_rows(named=True)
        return [" ".join(self._sentences(row)) for row in rows]

    def _sentences(self, now: Mapping[str, Any]) -> Iterator[str]:
        then = {
            name: self._then[name][now["service"]] for name in (*_COUNTS, "score", "was_capped")
        }
        if now["cause"] == "moderation":
            yield _RULINGS[self._ledger.dirty.last_ruling(now["service"])]
        elif now["cause"] == "settings":
            yield "The settings changed, or a new release grades differently."
        moves = [
            f"{words} went from {then[name]:,} to {now[name]:,}"
            for name, words in _COUNTS.items()
            if then[name] != now[name]
        ]
        scores = [f"{score:.2f}" for score in (then["score"], now["score"] or 0)]
        if now["score"] is not None and not np.isnan(then["score"]) and scores[0] != scores[1]:
            moves.append(f"its score went from {scores[0]} to {scores[1]}")
        if moves:
            yield f"Since its last grade, {', and '.join(moves)}."
        if by := now["capped_by"]:
            yield f"{_CAPS.get(by, f'The rule "{by}" holds')} it at grade {now['grade']}."
        elif now["source"] == "profile":
            yield "The profile model set this grade."
        elif then["was_capped"] and now["grade"] > now["previous"]:
            yield "Its cap was lifted."
        else:
            yield self._border(now)

    def _border(self, now: Mapping[str, Any]) -> str:
        old, new = self._borders.get(now["code"], (None, None))
        if new is None or now["score"] is None:
            return "Its place among the category's services changed."
        if now["provisional"]:
            return "Its grade is provisional, so it follows the range in which its score may lie."
        rose = now["grade"] > now["previous"]
        upper = now["grade"] + (not rose)
        border = f"{new[upper - 2]:.2f}"
        side = "at or above" if rose else "below"
        said = f"Its score is {side} {border}, where grade {upper} starts."
        if now["cause"] == "borders" and old is not None and f"{old[upper - 2]:.2f}" != border:
            return (
                f"{said} That border moved from {old[upper - 2]:.2f} with the rest of the category."
            )
        return said
