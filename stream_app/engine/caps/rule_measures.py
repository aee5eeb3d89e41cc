"""Work out the measure that a rule names, for each service of a category that has it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import polars.selectors as cs

from stream_app.engine.caps.norms import Present
from stream_app.engine.profiles.rated import RatedServices
from stream_app.engine.state.profile_counts import COMPLETED, OUTCOMES, PURCHASES, entries
from stream_app.engine.tables.texts import Texts

RATES = {
    "defect_rate": pl.col("outcome") != COMPLETED,
    **{f"{name}_rate": pl.col("outcome") == number for number, name in enumerate(OUTCOMES)},
}
COUNTS = ("transactions", "ratings")
"""These measures are 0 for a service with none, so every service has them."""
OF_ORDERS = (*RATES, "repeat_buyer_rate", "amount", "transactions")
_OF_RATINGS = ("score", "stars", "ratings")
_SCHEMA = {"service": pl.Int32, "value": pl.Float64, "count": pl.Int64}
# So that a mean which is just at a limit is not taken beyond it by rounding.
_DECIMALS = 9
# Sorted, so that the sum is rounded alike however the events arrived.
_AVERAGE = pl.col("value").cast(pl.Float64).sort().mean()


def is_of_orders(measure: str) -> bool:
    return measure in OF_ORDERS or measure.startswith("metrics.")


@dataclass(frozen=True)
class RuleMeasures:
    """This holds what a category's rules can be judged on."""

    services: pl.Series
    orders: pl.DataFrame
    rated: RatedServices
    aspects: Texts
    reviews: pl.DataFrame | None
    """The measures from review texts, as of the last retraining."""
    present: Present

    def values(self, measure: str, days: int | None) -> pl.DataFrame:
        """Return each `service`, its `value`, and the `count` of orders or ratings behind it."""
        rows = self._rows(measure)
        if days and "day" in rows:
            ages = self.present.ages(rows["day"].to_numpy(), is_of_orders(measure))
            rows = rows.filter(ages < days)
        if "rater" in rows:
            rows = rows.group_by("service", "rater").agg(_AVERAGE)
        found = self._summed_up(measure, rows).select(*_SCHEMA).cast(pl.Schema(_SCHEMA))
        found = self.services.to_frame("service").join(found, on="service", how="left")
        found = found.fill_null(0) if measure in COUNTS else found.drop_nulls()
        return found.with_columns(pl.col("value").round(_DECIMALS))

    def names(self) -> list[str]:
        """Return the measures that some service has."""
        names = [*(OF_ORDERS if len(self.orders) else ())]
        if "amount" in names and self._rows("amount").is_empty():
            names.remove("amount")
        names += _OF_RATINGS if len(self.rated.believed) else ()
        for table in (self._metrics, self._aspects, self.reviews):
            names += [] if table is None else table["measure"].unique().cast(pl.String).to_list()
        return sorted(names)

    def _rows(self, measure: str) -> pl.DataFrame:
        """Return the orders or ratings that have the measure, with it as their `value`."""
        if measure in RATES:
            return self.orders.with_columns(value=RATES[measure])
        if measure == "amount":
            return self.orders.with_columns(value="amount").filter(pl.col("value").is_not_nan())
        if measure in OF_ORDERS:
            return self.orders
        if measure in _OF_RATINGS:
            return self.rated.believed.with_columns(value="score")
        kind = measure.partition(".")[0]
        if kind == "reviews" and self.reviews is not None:
            return self.reviews.filter(pl.col("measure") == measure)
        table = self._metrics if kind == "metrics" else self._aspects
        return table.filter(pl.col("measure") == measure)

    def _summed_up(self, measure: str, rows: pl.DataFrame) -> pl.DataFrame:
        by_service = rows.group_by("service")
        if measure in COUNTS:
            return by_service.agg(value=pl.len(), count=pl.len())
        if measure == "repeat_buyer_rate":
            is_purchase = pl.col("outcome").is_in([OUTCOMES.index(name) for name in PURCHASES])
            again = pl.col("user").filter(is_purchase).unique_counts() > 1
            return by_service.agg(value=again.mean(), count=pl.len())
        if measure == "score":
            scores = {"service": self.rated.services, "value": self.rated.score[:-1]}
            return by_service.agg(count=pl.len()).join(pl.DataFrame(scores), on="service")
        if measure.startswith("reviews."):
            raters = self.rated.believed.group_by("service").agg(count=pl.col("rater").n_unique())
            return rows.select("service", "value").join(raters, on="service")
        return by_service.agg(_AVERAGE, count=pl.len())

    @cached_property
    def _metrics(self) -> pl.DataFrame:
        return _entries_of(self.orders, "metrics.", self.orders["metrics"])

    @cached_property
    def _aspects(self) -> pl.DataFrame:
        objects = self.aspects.get(self.rated.believed["aspects"].to_numpy())
        found = _entries_of(self.rated.believed, "aspects.", objects)
        return found.with_columns(pl.col("value").clip(*self.rated.scale))


def _entries_of(rows: pl.DataFrame, prefix: str, objects: pl.Series) -> pl.DataFrame:
    found = entries(prefix, objects)
    owners = rows.select(cs.by_name("service", "rater", "day", require_all=False))[
        found["row"].to_numpy().astype(np.int64)
    ]
    return owners.hstack(found.select(pl.col("measure").cast(pl.String), "value"))
