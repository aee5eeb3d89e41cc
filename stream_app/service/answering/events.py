"""List a partition's stored events: a service's ratings, an account's doings, and the rulings."""

from typing import get_args

import numpy as np
import polars as pl

from reputed.answers import Entry
from reputed.questions import Account, Behind, Ratings, Rulings, RulingType
from reputed.times import to_microseconds
from stream_app.codec.layouts import CATALOG, LAYOUTS, RATINGS, SENT
from stream_app.engine.grading.rescoring import CurrentModels
from stream_app.engine.inspection import selections
from stream_app.engine.inspection.effects import with_effect
from stream_app.engine.inspection.entries import entries
from stream_app.engine.inspection.selections import Scope, Selection
from stream_app.engine.inspection.weights import Weigher
from stream_app.engine.state.ledger import Ledger
from stream_app.service.answering.cases import CaseList
from stream_app.service.publishing.published import Published
from workers.arrays import Ints

type EventQuestion = Ratings | Account | Rulings | Behind

_TABLES = list(LAYOUTS.values())


class EventList:
    """This lists rows of the ledger's tables. A handle is a row together with its table."""

    def __init__(
        self,
        ledger: Ledger,
        models: CurrentModels,
        weigher: Weigher,
        published: Published,
        cases: CaseList,
    ) -> None:
        self._ledger = ledger
        self._models = models
        self._weigher = weigher
        self._published = published
        self._cases = cases

    def rows(self, question: EventQuestion, scope: Scope) -> pl.DataFrame:
        when = SENT if isinstance(question, Behind) else "time"
        parts = [pl.DataFrame(schema={"rank": pl.Int64, "handle": pl.Int64})]
        for layout, rows in self._select(question, scope).items():
            handles = rows * len(_TABLES) + _TABLES.index(layout)
            ranks = self._ledger.tables[layout][when][rows]
            parts.append(pl.DataFrame({"rank": ranks, "handle": handles}))
        return pl.concat(parts)

    def items(self, handles: list[int], category: int | None) -> list[Entry | None]:
        ledger = self._ledger
        rows, tables = np.divmod(np.array(handles, np.int64), len(_TABLES))
        found = {k: entries(ledger, k, rows[tables == _TABLES.index(k)]) for k in _TABLES}
        rated = np.array([row for row, e in found[RATINGS].items() if not e.retracted], np.int64)
        services = ledger.merges.target(ledger.tables[RATINGS]["service_id"][rated])
        counted = rated[~np.isin(services, list(ledger.moderation.removed))]
        if len(counted):
            for row, weight in self._weigher.weights(counted).items():
                found[RATINGS][row] = found[RATINGS][row].model_copy(update={"weight": weight})
        known = ledger, self._models.profiles, self._published.statuses, category
        found[CATALOG] = {row: with_effect(entry, *known) for row, entry in found[CATALOG].items()}
        return [found[_TABLES[table]].get(row) for row, table in zip(rows, tables, strict=True)]

    def _select(self, question: EventQuestion, scope: Scope) -> Selection:
        ledger = self._ledger
        if isinstance(question, Account):
            return self._of_user(question.user, scope)
        if isinstance(question, Rulings):
            return {CATALOG: self._rulings(question, scope)}
        service = selections.the_service(ledger, question.service, scope.category)
        if isinstance(question, Ratings):
            return {RATINGS: self._ratings(question, service)}
        since = to_microseconds(question.since) if question.since else -1
        return selections.behind(ledger, service, since, to_microseconds(question.until))

    def _of_user(self, user: str, scope: Scope) -> Selection:
        if found := selections.of_user(self._ledger, user, scope):
            found[CATALOG] = np.union1d(found[CATALOG], self._cases.verdicts_on(found[RATINGS]))
        return found

    def _ratings(self, question: Ratings, service: int) -> Ints:
        table = self._ledger.tables[RATINGS]
        rows = selections.rows_of_service(self._ledger, RATINGS, service)
        if question.only == "discounted":
            rows = rows[self._weigher.columns(rows)["discounted"]]
        elif question.only == "with_text":
            rows = rows[table["text"][rows] > 0] if table.has("text") else rows[:0]
        if question.case:
            rows = np.intersect1d(rows, self._cases.rows_of_case(question.case, service))
        return rows

    def _rulings(self, question: Rulings, scope: Scope) -> Ints:
        ledger = self._ledger
        services = None
        if question.service is not None:
            named = selections.services_named(ledger, question.service, scope.category)
            services = selections.with_merged(ledger, named)
        rows = selections.rulings(ledger, question.type or get_args(RulingType), scope, services)
        if question.user is not None:
            theirs = self._of_user(question.user, scope)
            rows = np.intersect1d(rows, theirs.get(CATALOG, rows[:0]))
        if question.by is not None:
            authors = ledger.tables[CATALOG].values("body", rows).str.json_path_match("$.by")
            rows = rows[authors.eq_missing(question.by).to_numpy()]
        return rows
