"""Sum up each refreshed category in a few numbers, as its `meta` holds them."""

import polars as pl

from workers.grading.model import GRADES


def summaries(records: pl.DataFrame) -> pl.DataFrame:
    """Return the columns `code`, `ratings` and `summary`."""
    spread = {str(grade): (pl.col("grade") == grade).sum() for grade in range(1, GRADES + 1)}
    sums = records.group_by("code").agg(pl.col("ratings", "discounted").sum(), **spread)
    sums = sums.with_columns(grades=pl.concat_list(list(spread))).drop(spread)
    return sums.select(
        "code", "ratings", summary=pl.struct(pl.exclude("code")).struct.json_encode()
    )
