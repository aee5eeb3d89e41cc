"""A category's services as a table of measures."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_app.engine.state.profile_counts import COUNTS, OUTCOMES, entries, on_scale, typical
from stream_app.engine.state.snapshot import Snapshot, View
from workers.arrays import Flags, Floats, Ints
from workers.grading.model import Scores

# With fewer transactions than this, a rate is noise. So is a mean of fewer values.
LEAST_TRANSACTIONS = 5
_FROM_RATINGS = ("score", "aspects.", "reviews.")


@dataclass(frozen=True)
class Rated:
    view: View
    scores: Scores

    @property
    def suspect(self) -> Flags:
        return self.scores.suspect(self.view.ratings)


@dataclass(frozen=True)
class Measures:
    """One row a service that has ratings or transactions, in the order of their ids."""

    services: Ints
    slot: Ints
    """The service's number in the category's ratings, or -1."""
    transactions: Ints
    newest: Ints
    values: pl.DataFrame
    """Columns `service`, `measure` and `value`, for those that are known."""

    def matrix(self, names: list[str], extra: pl.DataFrame | None) -> Floats:
        """`extra` has more values, perhaps of other services too."""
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


def measure(frozen: Snapshot, category: int, rated: Rated | None) -> Measures:
    tallies = frozen.tallies
    assert tallies is not None
    own = np.flatnonzero(frozen.services.category[tallies.services] == category)
    slots = np.full(len(frozen.counts), -1)
    if rated:
        slots[rated.view.services] = np.arange(len(rated.view.services))
    transactions = tallies.counts[own, : len(OUTCOMES)].sum(axis=1)
    own = own[(transactions > 0) | (slots[tallies.services[own]] >= 0)]
    own = own[frozen.services.names(tallies.services[own]).arg_sort().to_numpy()]
    services, count = tallies.services[own], dict(zip(COUNTS, tallies.counts[own].T, strict=True))
    transactions = tallies.counts[own, : len(OUTCOMES)].sum(axis=1)

    enough = np.where(transactions >= LEAST_TRANSACTIONS, 1, np.nan)
    columns = {"transactions": np.where(transactions > 0, transactions, np.nan)}
    for outcome in OUTCOMES[1:]:
        columns[f"{outcome}_rate"] = enough * count[outcome] / np.maximum(transactions, 1)
    columns["repeat_buyer_rate"] = enough * count["repeat_buyers"] / np.maximum(count["buyers"], 1)
    slot = slots[services]
    columns["score"] = np.append(rated.scores.score if rated else [], np.nan)[slot]

    sums = tallies.sums.filter(np.isin(tallies.sums["service"].to_numpy(), services))
    if rated and rated.view.aspects is not None and rated.suspect.any():
        sums = _without_suspects(sums, rated)
    sums = sums.filter(pl.col("count") >= LEAST_TRANSACTIONS)
    value = typical(sums["total"].to_numpy(), sums["count"].to_numpy())
    values = [long_form(services, columns), sums.select("service", "measure", value=value)]
    return Measures(services, slot, transactions, tallies.newest[own], pl.concat(values))


def _without_suspects(sums: pl.DataFrame, rated: Rated) -> pl.DataFrame:
    """Or bought ratings would still reach the grade, through their aspects."""
    view, rows = rated.view, np.flatnonzero(rated.suspect)
    assert view.aspects is not None
    found = entries("aspects.", view.aspects[rows])
    services = view.services[view.ratings.service[rows[found["row"].to_numpy()]]]
    totals = on_scale(found["total"].to_numpy(), np.array(view.ratings.scale))
    taken = found.select(
        pl.col("measure").cast(pl.String), service=services, count=-1, total=-totals
    )
    both = pl.concat([sums, taken], how="diagonal_relaxed").cast(sums.schema)
    return both.group_by("service", "measure").sum()
