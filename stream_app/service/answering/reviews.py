"""Pick the latest reviews of a service that its public page may show."""

import numpy as np

from reputed.answers import PublicReview
from reputed.questions import MAX_COUNT
from reputed.times import DAY
from stream_app.codec.layouts import RATINGS
from stream_app.engine.grading.findings import date_of
from stream_app.engine.inspection.selections import rows_of_service
from stream_app.engine.inspection.weights import Weigher
from stream_app.engine.state.ledger import Ledger
from stream_app.service.publishing.findings import Findings
from workers.arrays import Flags, Ints

_MOST_REMEMBERED = 10_000


class LatestReviewList:
    """This remembers each service's picks until the service changes or is graded again."""

    def __init__(self, ledger: Ledger, weigher: Weigher, findings: Findings) -> None:
        self._ledger = ledger
        self._weigher = weigher
        self._findings = findings
        self._picks: dict[int, tuple[object, Ints, Flags]] = {}

    def reviews(self, service: int, count: int) -> list[PublicReview]:
        table = self._ledger.tables[RATINGS]
        if not table.has("text"):
            return []
        version = self._ledger.dirty.touches[service], self._findings.version(service)
        if service not in self._picks or self._picks[service][0] != version:
            if len(self._picks) >= _MOST_REMEMBERED:
                self._picks.clear()
            self._picks[service] = version, *self._pick(service)
        _, rows, bought = self._picks[service]
        return [
            PublicReview(
                score=table["score"][row],
                text=text,
                day=date_of(table["time"][row] // DAY),
                verified=bool(verified),
            )
            for row, text, verified in zip(
                rows, table.values("text", rows[:count]), bought, strict=False
            )
        ]

    def _pick(self, service: int) -> tuple[Ints, Flags]:
        table = self._ledger.tables[RATINGS]
        rows = rows_of_service(self._ledger, RATINGS, service)
        weighed = self._weigher.columns(rows)
        shown = np.flatnonzero((table["text"][rows] > 0) & ~weighed["discounted"])
        newest = shown[np.argsort(-table["time"][rows[shown]], kind="stable")[:MAX_COUNT]]
        return rows[newest], weighed["verified"][newest]
