"""Grade one service as it would be after a ruling, by the same path as its real grade."""

import json
from dataclasses import replace
from typing import get_args

import numpy as np

from reputed.answers import Outcome
from reputed.events import Verdict
from reputed.results import Grade
from stream_app.engine.catalog.alert_ids import AlertId
from stream_app.engine.grading.rescoring import RescoreRequest, rescore
from stream_app.engine.state.snapshot import CaseVerdict
from workers.arrays import Ints
from workers.ratings import BLOCKED

_LAST = np.iinfo(np.int64).max


def outcome(request: RescoreRequest) -> Outcome:
    """The request must be for one service, with at least one rating."""
    grades = rescore(request)
    for error in grades.failures.values():
        raise error
    row = grades.records.row(0, named=True)
    return Outcome(
        grade=Grade.model_validate(row), summary=json.loads(row["explanation"])["summary"]
    )


def outcome_without(request: RescoreRequest, rows: Ints) -> Outcome:
    ruling = request.snapshot.ruling.copy()
    ruling[rows] = BLOCKED
    return outcome(replace(request, snapshot=replace(request.snapshot, ruling=ruling)))


def outcomes_of_verdicts(
    request: RescoreRequest, alert: AlertId, rows: Ints
) -> dict[Verdict, Outcome]:
    """Each verdict takes the place of any that the case has now."""
    snapshot = request.snapshot
    others = [verdict for verdict in snapshot.verdicts if verdict.alert != alert]
    outcomes = {}
    for verdict in get_args(Verdict):
        tried = CaseVerdict(int(snapshot.service[0]), alert, verdict, _LAST, rows)
        resolved = replace(snapshot, verdicts=[*others, tried])
        outcomes[verdict] = outcome(replace(request, snapshot=resolved))
    return outcomes
