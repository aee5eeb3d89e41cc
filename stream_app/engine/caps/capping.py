"""Lower the grades that bad orders or rules cap, in any number of categories."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from reputed.results import Cap, RuleStatus
from reputed.times import DAY
from stream_app.engine.caps.defects import defect_caps, fit_norm
from stream_app.engine.caps.norms import Norm, Present
from stream_app.engine.caps.rule_measures import RuleMeasures
from stream_app.engine.caps.rules import Verdict
from stream_app.engine.profiles.rated import RatedServices
from stream_app.engine.profiles.training import ProfileModels
from stream_app.engine.result_columns import column
from stream_app.engine.state.snapshot import ProfileSnapshot
from stream_app.engine.tables.interning import IdTable

Caps = dict[int, list[Cap]]
"""By service."""


@dataclass(frozen=True)
class Standards:
    """This holds what a refresh found of its categories' orders and rules, by category."""

    norms: dict[int, Norm] = field(default_factory=dict)
    rules: dict[int, list[RuleStatus]] = field(default_factory=dict)


class Capping:
    """This finds the caps of one category after another, and then applies them all."""

    def __init__(
        self,
        records: pl.DataFrame,
        snapshot: ProfileSnapshot,
        ids: IdTable,
        norms: dict[int, Norm] | None,
    ) -> None:
        """Without the last refresh's `norms`, the records must be those of whole categories."""
        self._records = records
        self._snapshot = snapshot
        self._ids = ids
        self._norms = norms
        self._grades = records["code", "service", "grade"].partition_by("code", as_dict=True)
        orders = snapshot.orders
        orders = orders.with_columns(code=ids.categories(orders["service"].to_numpy()))
        self._orders = orders.partition_by("code", as_dict=True)
        counts = snapshot.counts
        sold_in = ids.categories(counts.services)
        self._order_days = np.zeros(int(sold_in.max(initial=0)) + 1, np.int64)
        np.maximum.at(self._order_days, sold_in, counts.newest // DAY)
        self._caps: Caps = {}
        self.standards = Standards()

    def add(self, category: int, rated: RatedServices, models: ProfileModels) -> None:
        grades = self._grades.get((category,))
        if grades is None:
            return
        orders = self._orders.get((category,), self._snapshot.orders.clear())
        present = Present(rated.newest_day, int(self._order_days[category]))
        caps: Caps = defaultdict(list)
        found: dict[int, Cap] = {}
        if self._norms is None:
            self.standards.norms[category], found = fit_norm(orders, present, rated.ring_users)
        elif norm := self._norms.get(category):
            present = present.later(norm.present)
            found = defect_caps(orders, present, norm) if len(orders) else {}
        for service, cap in found.items():
            caps[service].append(cap)
        if category in self._snapshot.rules:
            aspects = self._snapshot.aspects
            reviews = models.reviews.values
            measures = RuleMeasures(grades["service"], orders, rated, aspects, reviews, present)
            self._apply_rules(category, measures, caps, dict(grades["service", "grade"].rows()))
        self._caps |= caps

    def _apply_rules(
        self, category: int, measures: RuleMeasures, caps: Caps, grades: dict[int, int]
    ) -> None:
        is_refresh = self._norms is None
        rules = self._snapshot.rules[category]
        verdicts = [Verdict.of(rule, measures) for rule in rules if is_refresh or not rule.preview]
        for verdict in verdicts:
            if not verdict.rule.preview:
                for service, cap in verdict.caps().items():
                    caps[service].append(cap)
        if not is_refresh:
            return

        def without(verdict: Verdict, service: int) -> int:
            others = (cap for cap in caps.get(service, ()) if cap.by != verdict.rule.name)
            return min([grades[service], *(cap.at_most for cap in others)])

        self.standards.rules[category] = [
            v.status([without(v, s) for s in v.broken_by["service"]], measures, self._ids)
            for v in verdicts
        ]

    def capped(self, explain: bool) -> pl.DataFrame:
        """Return the records. To `explain`, they may gain `caps` and `cap_reasons`."""
        if not self._caps:
            return self._records
        lists = [sorted(caps, key=lambda cap: cap.at_most) for caps in self._caps.values()]
        lowest = pl.DataFrame(
            [
                pl.Series("service", list(self._caps), pl.Int32),
                pl.Series("cap", [caps[0].at_most for caps in lists]),
                pl.Series("by", [caps[0].by for caps in lists]),
            ]
        )
        if explain:
            reasons = [" ".join(cap.reason for cap in caps) for caps in lists]
            lowest = lowest.with_columns(column("caps", lists), cap_reasons=pl.Series(reasons))
        records = self._records.join(lowest, on="service", how="left", maintain_order="left")
        is_lowered = pl.col("cap") < pl.col("grade")
        records = records.with_columns(
            grade=pl.min_horizontal("grade", "cap"),
            at_most="cap",
            capped_by=pl.when(is_lowered).then("by").otherwise("capped_by"),
        )
        return records.drop("by", "cap")
