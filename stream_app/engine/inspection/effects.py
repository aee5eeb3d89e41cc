"""Say whether a label, a rule or a merge has any effect, and what it is."""

from collections.abc import Mapping

import numpy as np

from reputed.answers import Entry
from reputed.results import CategoryStatus
from stream_app.engine.inspection.selections import services_named
from stream_app.engine.profiles.training import ProfileModels
from stream_app.engine.state.ledger import Ledger

_WAITING = "It waits for the category's next refresh."


def with_effect(
    entry: Entry,
    ledger: Ledger,
    models: Mapping[int, ProfileModels],
    statuses: Mapping[int, CategoryStatus],
    category: int | None,
) -> Entry:
    """A rule for all categories is judged by what it does in this `category`, if there is one."""
    if entry.retracted:
        return entry
    if entry.category:
        category = ledger.find_category(entry.category)
    learned = models.get(category or 0) or ProfileModels()
    match entry.type:
        case "label":
            in_use, effect = _of_label(entry, ledger, learned, category)
        case "text_label":
            in_use, effect = _of_text_label(entry, learned)
        case "rule" if category is None:
            in_use = not entry.event.get("preview")
            effect = "Choose a category to see what it does there."
        case "rule":
            in_use, effect = _of_rule(entry, statuses.get(category or 0))
        case "resolution" if entry.service_id is None:
            in_use, effect = False, "No alert has this id."
        case "merge_service":
            in_use = _code(entry, ledger, category) in ledger.merges.into
            effect = "The two are graded as one." if in_use else "It would close a cycle."
        case _:
            return entry
    return entry.model_copy(update={"in_use": in_use, "effect": effect})


def _code(entry: Entry, ledger: Ledger, category: int | None) -> int:
    return int(services_named(ledger, entry.event["service_id"], category)[0])


def _of_label(
    entry: Entry, ledger: Ledger, learned: ProfileModels, category: int | None
) -> tuple[bool, str]:
    service = _code(entry, ledger, category)
    orders, _ = ledger.profile_counts.orders(np.array([service]))
    if service in ledger.hidden or not (ledger.totals.ratings[service] or orders[0]):
        return False, "No graded service has this id."
    trials = learned.status.trials
    if say := max((t.say for t in trials if t.learned_from == "labels"), default=0):
        return True, f"It teaches the profile model, which has {say:.0%} of the say in grades."
    return False, f"The labels have no say in grades yet. {learned.status.needs}"


def _of_text_label(entry: Entry, learned: ProfileModels) -> tuple[bool, str]:
    named = set(entry.event["labels"]) - {"negative"}
    topics = learned.reviews.labels - {"negative"}
    if taught := sorted(named & topics if named else topics):
        return True, f"It teaches the topics: {', '.join(taught)}."
    return False, "No topic has been learned from it yet. That takes reviews and a retraining."


def _of_rule(entry: Entry, status: CategoryStatus | None) -> tuple[bool, str]:
    def key(rule: Mapping[str, object]) -> tuple[object, ...]:
        return rule["name"], rule.get("preview")

    judged = [r for r in (status.rules if status else ()) if key(dict(r.rule)) == key(entry.event)]
    if not judged:
        return False, _WAITING
    found = judged[0]
    if found.rule.all_categories != entry.event.get("all_categories"):
        return False, "The category's own rule of this name takes its place."
    if any(getattr(found.rule, k) != v for k, v in entry.event.items() if k != "category"):
        return False, _WAITING
    if found.problem:
        return False, found.problem
    lowers = "would lower" if found.rule.preview else "lowers"
    effect = (
        f"{found.broken_by:,} of {found.judged:,} services break it. It {lowers} {found.lowered:,}."
    )
    return not found.rule.preview, effect
