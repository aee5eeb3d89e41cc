"""List and search a partition's graded services."""

import asyncio

import numpy as np
import polars as pl

from reputed.answers import ServiceRow
from reputed.matching import closeness, folded
from reputed.questions import Services
from stream_app.engine.inspection.entries import names_of
from stream_app.engine.state.ledger import Ledger
from stream_app.service.publishing.published import Published

# A rank goes through JSON, which has no infinity.
_LAST = 1e300


class ServiceList:
    """This ranks services by what was last published of them."""

    def __init__(self, ledger: Ledger, published: Published) -> None:
        self._ledger = ledger
        self._published = published

    async def rows(self, question: Services, category: int | None) -> pl.DataFrame:
        ledger = self._ledger
        grade = self._published["grade"]
        is_wanted = grade == question.grade if question.grade else ~np.isnan(grade)
        if category is not None:
            is_wanted &= ledger.services.category == category
        services = np.flatnonzero(is_wanted)
        figure = self._published[question.sort if question.sort not in ("best", "name") else "low"]
        rank = figure[services].astype(np.float64)
        rank[np.isnan(rank)] = -_LAST if question.is_descending else _LAST
        rows = pl.DataFrame(
            {"rank": rank, "handle": services, "tie": ledger.services.names(services)}
        )
        if not question.text.strip() and question.sort != "name":
            return rows
        names: dict[int, str | None] = {}
        for code in np.unique(ledger.services.category[services]).tolist():
            names |= ledger.descriptions.of(code).names
        return await asyncio.to_thread(_by_name, rows, names, question)

    def items(self, services: list[int]) -> list[ServiceRow]:
        named = (names_of(self._ledger, service) for service in services)
        return [ServiceRow(category=c, service_id=service, name=name) for c, service, name in named]


def _by_name(rows: pl.DataFrame, names: dict[int, str | None], question: Services) -> pl.DataFrame:
    wanted = folded(question.text)
    if wanted:
        fits = [closeness(wanted, s, names.get(code)) for code, s in rows["handle", "tie"].rows()]
        fit = pl.Series(fits, dtype=pl.Float64)
        rows = (rows.with_columns(rank=fit) if question.sort == "best" else rows).filter(fit > 0)
    if question.sort == "name":
        shown = [
            folded(names.get(code) or service) for code, service in rows["handle", "tie"].rows()
        ]
        rows = rows.with_columns(rank=pl.Series(shown, dtype=pl.String))
    return rows
