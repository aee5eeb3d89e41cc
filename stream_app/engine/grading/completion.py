"""Finish the grades that ratings gave: bring in the profiles, and write the explanations."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from stream_app.engine.grading.explanations import with_explanations
from stream_app.engine.grading.records import Grades, identities, iso_time
from stream_app.engine.profiles.profiler import ProfileRequest, Training, profile_categories
from stream_app.engine.profiles.rated import RatedServices
from stream_app.engine.state.snapshot import Scope


@dataclass(frozen=True)
class Draft:
    """A draft holds grades from ratings alone, and what the profiles need of those ratings."""

    grades: Grades
    scope: Scope
    rated: dict[int, RatedServices]
    """Only the profiled categories have an entry."""
    explain: bool


def complete(draft: Draft, request: ProfileRequest | None) -> tuple[Grades, Training]:
    """There is no `request` when none of the categories is profiled."""
    grades = draft.grades
    training = Training()
    if request:
        graded = {c: models for c, models in request.models.items() if c not in grades.failures}
        request = replace(request, models=graded)
        profiles = profile_categories(request, draft.scope, draft.rated, draft.explain)
        training = profiles.training
        grades = grades.without(profiles.failures, draft.scope.service_ids)
        if profiles.grades:
            final = pl.concat(profiles.grades, how="diagonal")
            grades = replace(grades, records=_merged(grades.records, final, draft.scope))
    if draft.explain:
        grades = replace(grades, records=with_explanations(grades.records))
    return grades, training


def _merged(records: pl.DataFrame, final: pl.DataFrame, scope: Scope) -> pl.DataFrame:
    """Put the final grades into the records, adding those of services with sales but no ratings."""
    unrated = np.setdiff1d(final["service"].to_numpy(), records["service"].to_numpy())
    if len(unrated):
        blank = pl.DataFrame(identities(scope, unrated)).with_columns(
            ratings=0, discounted=0, provisional=True, contested=False, newest=0
        )
        both = pl.concat([records, blank], how="diagonal_relaxed")
        records = both.select(records.columns).cast(records.schema)
    newest = pl.max_horizontal("newest", "newest_sale")
    merged = records.join(final, on="service", how="left").with_columns(
        grade=pl.coalesce("final_grade", "grade"),
        source=pl.coalesce("final_source", "source"),
        capped_by=pl.when(pl.col("final_source").ne_missing("profile")).then("capped_by"),
        newest=newest,
        as_of=iso_time(newest),
    )
    return merged.drop("final_grade", "final_source", "newest_sale")
