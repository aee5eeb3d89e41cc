"""Turn a category's profile counts into a table of measures, with a row for each service."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_app.engine.profiles.rated import RatedServices
from stream_app.engine.state.profile_counts import COUNTS, OUTCOMES, entries, on_scale, typical
from stream_app.engine.state.snapshot import ProfileSnapshot
from stream_app.engine.tables.interning import IdTable
from stream_app.engine.tables.texts import Texts
from workers.arrays import Floats, Ints

# With fewer transactions than this, a rate is noise. So is a mean of fewer values.
LEAST_TRANSACTIONS = 5
_FROM_RATINGS = ("score", "aspects.", "reviews.")


@dataclass(frozen=True)
class Measures:
    """This has a row for each service with ratings or transactions, in the order of their ids."""

    services: Ints
    slot: Ints
    """The service's place among the rated services, or -1."""
    outcomes: Ints
    """Services by `OUTCOMES`."""
    newest: Ints
    values: pl.DataFrame
    """Columns `service`, `measure` and `value`, for those that are known."""

    @property
    def transactions(self) -> Ints:
        transactions: Ints = self.outcomes.sum(axis=1)
        return transactions

    def matrix(self, names: list[str], extra: pl.DataFrame | None) -> Floats:
        """Return services by measures. `extra` has more values, perhaps of other services too."""
        values = self.values if extra is None else pl.concat([self.values, extra])
        rows = pl.DataFrame({"service": self.services}, {"service": pl.Int32}).with_row_index("row")
        columns = pl.DataFrame({"measure": names}, {"measure": pl.String}).with_row_index("column")
        cells = values.join(rows, on="service").join(columns, on="measure")
        matrix = np.full((len(self.services), len(names)), np.nan)
        matrix[cells["row"].to_numpy(), cells["column"].to_numpy()] = cells["value"].to_numpy()
        return matrix


def is_named_by_senders(measure: str) -> bool:
    return measure.startswith(("aspects.", "metrics."))


def is_from_sales(measure: str) -> bool:
    return not measure.startswith(_FROM_RATINGS)


def long_form(services: Ints, columns: dict[str, Floats]) -> pl.DataFrame:
    wide = pl.DataFrame(columns).cast(pl.Float64).with_columns(service=services.astype(np.int32))
    long = wide.unpivot(index="service", variable_name="measure")
    return long.filter(pl.col("value").is_not_nan())


def measure(
    snapshot: ProfileSnapshot, ids: IdTable, category: int, rated: RatedServices
) -> Measures:
    counts = snapshot.counts
    rows = np.flatnonzero(ids.categories(counts.services) == category)
    has_sales = counts.counts[rows, : len(OUTCOMES)].any(axis=1)
    rows = rows[has_sales | np.isin(counts.services[rows], rated.services)]
    rows = rows[ids.names(counts.services[rows]).arg_sort().to_numpy()]
    services = counts.services[rows]
    slots = np.full(int(services.max(initial=0)) + 1, -1)
    slots[rated.services] = np.arange(len(rated.services))
    slot = slots[services]

    count = dict(zip(COUNTS, counts.counts[rows].T, strict=True))
    outcomes = counts.counts[rows, : len(OUTCOMES)]
    transactions = outcomes.sum(axis=1)
    enough = np.where(transactions >= LEAST_TRANSACTIONS, 1, np.nan)
    columns = {"transactions": np.where(transactions > 0, transactions, np.nan)}
    for outcome in OUTCOMES[1:]:
        columns[f"{outcome}_rate"] = enough * count[outcome] / np.maximum(transactions, 1)
    columns["defect_rate"] = enough * (1 - count["completed"] / np.maximum(transactions, 1))
    columns["repeat_buyer_rate"] = enough * count["repeat_buyers"] / np.maximum(count["buyers"], 1)
    columns["score"] = rated.score[slot]

    sums = counts.sums.filter(np.isin(counts.sums["service"].to_numpy(), services))
    sums = _without_suspects(sums, rated, snapshot.aspects)
    sums = sums.filter(pl.col("count") >= LEAST_TRANSACTIONS)
    value = typical(sums["total"].to_numpy(), sums["count"].to_numpy())
    values = [long_form(services, columns), sums.select("service", "measure", value=value)]
    return Measures(services, slot, outcomes, counts.newest[rows], pl.concat(values))


def _without_suspects(sums: pl.DataFrame, rated: RatedServices, aspects: Texts) -> pl.DataFrame:
    """Otherwise bought ratings would still reach the grade, through their aspects."""
    services, numbers = rated.suspect_aspects
    if not len(services):
        return sums
    found = entries("aspects.", aspects.get(numbers))
    taken = found.select(
        pl.col("measure").cast(pl.String),
        service=services[found["row"].to_numpy()],
        count=-1,
        total=-on_scale(found["total"].to_numpy(), np.array(rated.scale)),
    )
    both = pl.concat([sums, taken], how="diagonal_relaxed").cast(sums.schema)
    return both.group_by("service", "measure").sum()
