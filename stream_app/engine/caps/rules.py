"""Find the services that break a rule, say why they are capped, and sum up what the rule does."""

import difflib
import math
from dataclasses import dataclass

import polars as pl

from reputed.events import Rule
from reputed.results import Breach, Cap, RuleStatus
from stream_app.engine.caps.rule_measures import COUNTS, RATES, RuleMeasures, is_of_orders
from stream_app.engine.tables.interning import IdTable

_USUAL_LEAST = 5
_LISTED_SERVICES = 1_000
_LISTED_MEASURES = 30


@dataclass(frozen=True)
class Verdict:
    """A verdict holds a rule, and the services of one category that break it."""

    rule: Rule
    judged: int
    broken_by: pl.DataFrame
    """Columns `service`, `value` and `count`."""

    @classmethod
    def of(cls, rule: Rule, measures: RuleMeasures) -> Verdict:
        values = measures.values(str(rule.measure), rule.days)
        values = values.filter(pl.col("count") >= _least(rule))
        value = pl.col("value")
        is_beyond = value < rule.below if rule.above is None else value > rule.above
        return cls(rule, len(values), values.filter(is_beyond))

    def caps(self) -> dict[int, Cap]:
        rows = self.broken_by.iter_rows()
        return {service: _cap(self.rule, value, count) for service, value, count in rows}

    def status(self, grades: list[int], measures: RuleMeasures, ids: IdTable) -> RuleStatus:
        """`grades` are those that the services which break it have without it."""
        rule = self.rule
        rows = self.broken_by.with_columns(
            service_id=ids.names(self.broken_by["service"].to_numpy()),
            grade=pl.Series(grades, dtype=pl.Int64),
        )
        is_lowered = pl.col("grade") > rule.at_most
        worst_first = [True, rule.above is not None, False]
        listed = rows.sort(is_lowered, "value", "service_id", descending=worst_first)
        return RuleStatus(
            rule=rule,
            judged=self.judged,
            broken_by=len(rows),
            lowered=len(rows.filter(is_lowered)),
            services=list(map(Breach.model_validate, listed.head(_LISTED_SERVICES).to_dicts())),
            problem=None if self.judged else _problem(rule, measures.names()),
        )


def _least(rule: Rule) -> int:
    if rule.least is not None:
        return rule.least
    return 0 if rule.measure in COUNTS else _USUAL_LEAST


def _things(rule: Rule) -> str:
    return "orders" if is_of_orders(str(rule.measure)) else "ratings"


def _cap(rule: Rule, value: float, count: int) -> Cap:
    side, limit = ("below", rule.below) if rule.above is None else ("above", rule.above)
    shown = f"{value:.4g}" if float(f"{value:.4g}") != limit else f"{value:.10g}"
    when = f" of the last {rule.days} days" if rule.days else ""
    basis = when if rule.measure in COUNTS else f" over {count:,} {_things(rule)}{when}"
    needed = _orders_to_lift(rule, value, count)
    remedy = f"The cap is lifted once that is no longer {side} {limit:g}"
    if needed:
        kind = "that go well" if rule.measure in RATES else f"with {rule.measure} at 0"
        remedy += f". The number of further orders {kind} that this takes is {needed:,}"
    return Cap(
        by=rule.name,
        at_most=rule.at_most,
        measure=str(rule.measure),
        value=value,
        limit=limit,
        count=count,
        days=rule.days,
        reason=f'Under the rule "{rule.name}" its grade is at most {rule.at_most}, since its '
        f"{rule.measure}{basis} is {shown}. {remedy}.",
        orders_to_lift=needed,
    )


def _orders_to_lift(rule: Rule, value: float, count: int) -> int | None:
    """Only a share that is too high is sure to come down with more orders."""
    is_share = rule.measure in RATES or str(rule.measure).startswith("metrics.")
    is_share &= rule.measure != "completed_rate"
    if not (is_share and rule.above and 0 < rule.above < value <= 1):
        return None
    return math.ceil(round(count * (value / rule.above - 1), 4))


def _problem(rule: Rule, names: list[str]) -> str:
    measure = str(rule.measure)
    if measure in names:
        when = f" in the last {rule.days} days" if rule.days else ""
        return f"No service has {max(_least(rule), 1):,} {_things(rule)} with {measure}{when}."
    alike = [name for name in names if name.casefold().endswith(f".{measure.casefold()}")]
    if alike := alike or difflib.get_close_matches(measure, names, 1):
        return f"No service has the measure {measure!r}. Did you mean {alike[0]!r}?"
    known = ", ".join(names[:_LISTED_MEASURES]) or "none"
    return f"No service has the measure {measure!r}. They have: {known}."
