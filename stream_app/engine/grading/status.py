"""Tell an operator what shapes each refreshed category's grades besides its ratings."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from reputed.merges import cycle_message
from reputed.results import CategoryStatus, RuleStatus
from stream_app.engine.catalog.rules import MOST_RULES
from stream_app.engine.grading.refresh import Refresh
from stream_app.engine.profiles.training import ProfileModels
from stream_app.engine.state.ledger import Ledger
from workers.grading.defects import QUARTER

_LISTED_PROBLEMS = 100


def statuses(
    ledger: Ledger, refresh: Refresh, codes: Collection[int], models: Mapping[int, ProfileModels]
) -> dict[int, CategoryStatus]:
    """`models` are the latest of each category, from this refresh or an earlier one."""
    capped: dict[int, dict[str, int]] = defaultdict(dict)
    counts = refresh.grades.records.drop_nulls("capped_by").group_by("code", "capped_by").len()
    for code, by, count in counts.sort("capped_by").iter_rows():
        capped[code][by] = count
    cycles = _cycles(ledger)
    graded = set(refresh.grades.records["code"].unique())
    found = {}
    for code in codes:
        norm = refresh.standards.norms.get(code)
        rules = _rules(ledger, code, refresh.standards.rules.get(code), code in graded)
        problems = [
            f'The rule "{r.rule.name}" caps nothing. {r.problem}' for r in rules if r.problem
        ]
        found[code] = CategoryStatus(
            category=ledger.category_names[code],
            usual_defect_rate=round(norm.usual[QUARTER][-1], 4)
            if norm and len(norm.services)
            else None,
            capped=capped[code],
            rules=rules,
            profile=(models.get(code) or ProfileModels()).status,
            problems=[*problems, *sorted(cycles[code])][:_LISTED_PROBLEMS],
        )
    return found


def _rules(
    ledger: Ledger, code: int, judged: list[RuleStatus] | None, has_services: bool
) -> list[RuleStatus]:
    rules = ledger.rules.of(code)
    if ledger.settings.method != "consensus":
        problem = "Rules apply only under the method consensus."
    elif not has_services:
        problem = "The category had no services to judge when it was last refreshed."
    elif judged is None:
        # Any rules came after the snapshot, and the next refresh judges them.
        return []
    else:
        problem = f"A category applies at most {MOST_RULES} rules."
        rules = rules[MOST_RULES:]
    return [*(judged or ()), *(RuleStatus(rule=rule, problem=problem) for rule in rules)]


def _cycles(ledger: Ledger) -> dict[int, list[str]]:
    found = defaultdict(list)
    for merge in ledger.merges.refused:
        service, into = ledger.services.names(np.array([merge.service, merge.into]))
        found[merge.category].append(cycle_message(service, into))
    return found
