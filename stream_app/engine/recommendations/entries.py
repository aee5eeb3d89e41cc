"""Turn lists of services into the entries that users see."""

import numpy as np
import polars as pl

from stream_app.engine.recommendations.fitting import CategoryRecommender
from stream_app.engine.tables.interning import IdTable
from stream_app.settings import Scale
from workers.arrays import Flags, Ints
from workers.recommendations import top_n
from workers.recommendations.recommender import Lists

FIELDS = ("service_id", "score", "reason", "predicted")
SCHEMA = pl.Schema(
    {
        "owner": pl.Int64,
        "rank": pl.Int64,
        "service_id": pl.String,
        "score": pl.Float64,
        "reason": pl.String,
        "predicted": pl.Float64,
    }
)

_OPENINGS = {
    top_n.RATED: "Liked by people who rated ",
    top_n.NEIGHBOURS: "Rated by users with similar taste",
    top_n.INTEREST: "Matches the interest ",
    top_n.SEGMENT: "Popular with users of similar taste",
    top_n.CATEGORY: "Among the best liked in the category",
}
_UNRATED = "New in the category"


def entries(
    owners: Ints,
    lists: Lists,
    fitted: CategoryRecommender,
    ids: IdTable,
    scale: Scale,
    removed: Flags,
) -> pl.DataFrame:
    """Return a row for each entry. `owners` numbers the lists, and `removed` goes by code."""
    listed = lists.picks.service >= 0
    service, score, _, reason, because = (column[listed] for column in lists.picks)
    row, place = listed.nonzero()
    cause = np.where(reason == top_n.RATED, fitted.services[because * (reason == top_n.RATED)], -1)
    hidden = (cause >= 0) & removed[cause]
    reason[hidden] = top_n.NEIGHBOURS
    cause[hidden] = -1
    is_new = (reason == top_n.CATEGORY) & (fitted.recommender.fallbacks.raters[service] == 0)
    opening = pl.Series([*_OPENINGS.values(), _UNRATED]).gather(np.where(is_new, -1, reason))
    subject = ids.names(cause).fill_null("")
    if (wished := np.flatnonzero(reason == top_n.INTEREST)).size:
        subject = subject.scatter(wished, [fitted.traits.labels[t] for t in because[wished]])
    columns = (
        owners[row].astype(np.int64),
        place + 1,
        ids.names(fitted.services[service]),
        score.astype(np.float64).round(4),
        opening + subject,
        (scale.low + (scale.high - scale.low) * lists.predicted[listed]).round(2),
    )
    return pl.DataFrame(dict(zip(SCHEMA, columns, strict=True)))


def as_json(rows: pl.DataFrame, fields: tuple[str, ...] = FIELDS) -> pl.DataFrame:
    """Return the columns `owner` and `value`."""
    encoded = rows.select("owner", value=pl.struct(fields).struct.json_encode())
    joined = encoded.group_by("owner", maintain_order=True).agg(pl.col("value").str.join(","))
    return joined.with_columns(value="[" + pl.col("value") + "]")
