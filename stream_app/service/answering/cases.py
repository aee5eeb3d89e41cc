"""List a partition's cases, and gather the evidence on one."""

import asyncio
from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from reputed.answers import Case, Evidence, Group
from reputed.events import MAX_RATING_KEYS
from reputed.questions import Cases
from reputed.times import DAY
from stream_app.codec.layouts import CATALOG, RATINGS
from stream_app.engine.catalog.alert_ids import AlertId
from stream_app.engine.grading.findings import date_of
from stream_app.engine.grading.rescoring import CurrentModels
from stream_app.engine.inspection.entries import entries, names_of
from stream_app.engine.inspection.selections import rows_of_service, services_named, with_merged
from stream_app.engine.inspection.what_if import outcomes_of_verdicts
from stream_app.engine.state.copying import copy_rows
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.state.snapshot import Snapshot
from stream_app.service.publishing.alerts import NEWS_DAYS
from stream_app.service.publishing.findings import Findings, OpenAlert
from workers.arrays import Flags, Ints


class CaseList:
    """This makes cases of the open alerts and the resolutions."""

    def __init__(self, ledger: Ledger, models: CurrentModels, findings: Findings) -> None:
        self._ledger = ledger
        self._models = models
        self._findings = findings

    def rows(self, question: Cases, category: int | None) -> pl.DataFrame:
        wanted = [
            (rank, str(alert))
            for state, alert, rank in self._all(question, category)
            if state == question.state
            and question.kind in (None, alert.kind)
            and question.direction in (None, _direction(alert))
        ]
        return pl.DataFrame(wanted, {"rank": pl.Float64, "handle": pl.String}, orient="row")

    def counts(self, question: Cases, category: int | None) -> dict[str, int]:
        counts = Counter(dict.fromkeys(("open", "resolved", "attack", "change"), 0))
        for state, alert, _ in self._all(question, category):
            counts[state] += 1
            counts[alert.kind] += state == question.state
        return counts

    def case(self, case_id: str) -> Case | None:
        """Return None unless the id is of one of this partition's services."""
        alert = AlertId.parse(case_id)
        if not alert or (service := self._service_of(alert)) is None:
            return None
        category, service_id, name = names_of(self._ledger, service)
        case = Case(
            id=case_id,
            category=category,
            service_id=service_id,
            name=name,
            state="gone",
            kind=alert.kind,
            direction=_direction(alert),
        )
        if resolution := self._ledger.resolutions.by_id.get(case_id):
            (entry,) = entries(self._ledger, CATALOG, np.array([resolution.row])).values()
            return case.model_copy(update={"state": "resolved", "resolution": entry})
        if not (found := self._open(service, case_id)):
            return case
        low, high = self._ledger.settings.scale_of(category)
        return case.model_copy(
            update={
                "state": "open",
                "finding": found.found.finding,
                "holds_grade": found.holds_grade,
                "stake": round(found.found.stake * (high - low), 3),
            }
        )

    def rows_of_case(self, case_id: str, service: int) -> Ints:
        rows = rows_of_service(self._ledger, RATINGS, service)
        return rows[self._covers(case_id, service, copy_rows(self._ledger, rows))]

    def verdicts_on(self, rows: Ints) -> Ints:
        """Return the catalog's rows of the verdicts that cover these ratings' raters."""
        ledger = self._ledger
        table = ledger.tables[RATINGS]
        services = ledger.merges.target(table["service_id"][rows]).tolist()
        found = [
            ledger.resolutions.by_id[case].row
            for service, user in zip(services, table["user_id"][rows].tolist(), strict=True)
            if (doubts := self._findings.doubts.get(service))
            for case, raters in doubts.covered.items()
            if case in ledger.resolutions.by_id and user in raters
        ]
        return np.array(found, np.int64)

    async def evidence(self, case_id: str) -> Evidence | None:
        ledger = self._ledger
        alert = AlertId.parse(case_id)
        if not alert or (named := self._service_of(alert)) is None:
            return None
        case = self.case(case_id)
        if not case or case.state == "gone":
            return None
        service = int(ledger.merges.target(np.array([named]))[0])
        rows = rows_of_service(ledger, RATINGS, service)
        snapshot = copy_rows(ledger, rows)
        covers = self._covers(case_id, service, snapshot)
        table = ledger.tables[RATINGS]
        history = np.bincount(
            table["user_id"][ledger.ratings_of(snapshot.user)], minlength=len(ledger.users)
        )
        these, others = (_group(snapshot, part, history) for part in (covers, ~covers))
        keys = (
            ledger.rating_keys.spelled(rows[covers]) if these.ratings <= MAX_RATING_KEYS else None
        )
        outcomes = {}
        is_graded = len(rows) and service not in ledger.moderation.removed
        if is_graded and self._models.can_rescore()[ledger.services.category[service]]:
            request = self._models.request_for(snapshot).detached()
            outcomes = await asyncio.to_thread(
                outcomes_of_verdicts, request, alert, np.flatnonzero(covers)
            )
        return Evidence(case=case, these=these, others=others, outcomes=outcomes, rating_keys=keys)

    def _all(self, question: Cases, category: int | None) -> Iterator[tuple[str, AlertId, float]]:
        """Yield the state, the id and the rank of each case in the question's scope."""
        ledger = self._ledger
        is_wanted = (ledger.services.category == category) | (category is None)
        if question.service is not None:
            named = with_merged(ledger, services_named(ledger, question.service, category))
            is_wanted = np.isin(np.arange(len(ledger.services)), named)
        for service, resolutions in ledger.resolutions.by_service.items():
            if is_wanted[service]:
                yield from (("resolved", one.alert, one.version[0]) for one in resolutions)
        for service, alerts in self._findings.alerts.items():
            for found in alerts if is_wanted[service] else ():
                if found.id not in ledger.resolutions.by_id and (alert := AlertId.parse(found.id)):
                    yield "open", alert, _gravity(found)

    def _service_of(self, alert: AlertId) -> int | None:
        services = self._ledger.resolutions.services_with([alert.service])
        return int(services[0]) if len(services) else None

    def _open(self, service: int, case_id: str) -> OpenAlert | None:
        return next((a for a in self._findings.alerts.get(service, ()) if a.id == case_id), None)

    def _covers(self, case_id: str, service: int, snapshot: Snapshot) -> Flags:
        """Say which of a service's ratings are in a case."""
        for verdict in snapshot.verdicts:
            if str(verdict.alert) == case_id and verdict.rows is not None:
                return np.isin(np.arange(len(snapshot.user)), verdict.rows)
        if found := self._open(service, case_id):
            return np.isin(snapshot.user, found.found.raters)
        doubts = self._findings.doubts.get(service)
        return np.isin(snapshot.user, doubts.covered.get(case_id, []) if doubts else [])


def _direction(alert: AlertId) -> str:
    return "up" if alert.upward else "down"


def _gravity(alert: OpenAlert) -> float:
    """A grade that waits for a ruling comes first, then what is recent, then attacks."""
    found = alert.found
    tiers = alert.holds_grade, found.age <= NEWS_DAYS, found.finding.kind == "attack"
    return 4 * tiers[0] + 2 * tiers[1] + tiers[2] + found.stake


def _group(snapshot: Snapshot, part: Flags, history: Ints) -> Group:
    users = snapshot.user[part]
    days, counts = np.unique(snapshot.time[part & (snapshot.time > 0)] // DAY, return_counts=True)
    return Group(
        ratings=len(users),
        raters=len(np.unique(users)),
        average=round(float(snapshot.score[part].mean()), 2) if len(users) else None,
        verified=int(snapshot.verified[part].sum()),
        by_one_time_raters=int(np.sum(history[users] <= 1)),
        busiest_day=date_of(days[counts.argmax()]) if len(days) else None,
        on_busiest_day=int(counts.max(initial=0)),
    )
