"""This module prints the status of categories and of their rules."""

from collections.abc import Iterable, Iterator

from pydantic_core import to_json

from reputed.results import CategoryStatus, RuleStatus
from stream_app.files.printable import printable

_LISTED_SERVICES = 50


def show_statuses(statuses: list[CategoryStatus], form: str) -> None:
    if form == "json":
        print(to_json(statuses).decode())
    else:
        _print(line for status in statuses for line in _category_lines(status))


def show_rule(by_category: dict[str, RuleStatus], form: str) -> None:
    if form == "json":
        print(to_json(by_category).decode())
    else:
        _print(line for name, own in by_category.items() for line in (name, *_rule_lines(own)))


def _print(lines: Iterable[str]) -> None:
    print("\n".join(map(printable, lines)))


def _category_lines(status: CategoryStatus) -> Iterator[str]:
    yield status.category
    if status.usual_defect_rate is not None:
        yield f"  Bad orders: {status.usual_defect_rate:.1%} is usual."
    if status.capped:
        counts = (f"{count:,} by {name}" for name, count in status.capped.items())
        yield f"  Capped: {', '.join(counts)}."
    profile = status.profile
    yield f"  Profile model: {'in use' if profile.in_use else 'not in use'}. {profile.needs}"
    for trial in profile.trials:
        yield (
            f"    {trial.services} services: say {trial.say:.0%}, learned from "
            f"{trial.learned_from}. On {trial.examples:,} examples it is off by {trial.error:.2f} "
            f"grades, against {trial.rival_error:.2f} without it."
        )
    for rule in status.rules:
        yield from _rule_lines(rule)
    shown = tuple(rule.problem for rule in status.rules if rule.problem)
    yield from (f"  {problem}" for problem in status.problems if not problem.endswith(shown))


def _rule_lines(status: RuleStatus) -> Iterator[str]:
    rule = status.rule
    limit = f"below {rule.below:g}" if rule.above is None else f"above {rule.above:g}"
    when = f" over {rule.days} days" if rule.days else ""
    kind, verb = ("Preview", "would lower") if rule.preview else ("Rule", "lowers")
    condition = f"{rule.measure} is {limit}{when}"
    yield f'  {kind} "{rule.name}": at most grade {rule.at_most} if {condition}.'
    if status.problem:
        yield f"    {status.problem}"
        return
    yield (
        f"    {status.broken_by:,} of {status.judged:,} judged services break it, "
        f"and it {verb} the grades of {status.lowered:,}."
    )
    for breach in status.services[:_LISTED_SERVICES]:
        capped = min(breach.grade, rule.at_most or breach.grade)
        yield (
            f"    {breach.service_id}  {breach.value:.4g} over {breach.count:,}, "
            f"grade {breach.grade} to {capped}"
        )
    if status.broken_by > _LISTED_SERVICES:
        yield f"    --format json lists {len(status.services):,} of them."
