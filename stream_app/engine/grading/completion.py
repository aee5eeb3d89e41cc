"""Finish the grades that ratings gave: apply the profiles and the caps, and explain them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from stream_app.engine.caps.capping import Capping, Standards
from stream_app.engine.caps.norms import Norm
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


class Completed(NamedTuple):
    """This holds finished grades, and what was learned on the way to them."""

    grades: Grades
    training: Training
    standards: Standards


def complete(
    draft: Draft, request: ProfileRequest | None, norms: dict[int, Norm] | None = None
) -> Completed:
    """There is no `request` when no category is profiled, and no `norms` in a refresh."""
    done = Completed(draft.grades, Training(), Standards())
    if request:
        graded = {c: m for c, m in request.models.items() if c not in draft.grades.failures}
        request = replace(request, models=graded)
        done = _capped(_profiled(draft, request), draft, request, norms)
    if not draft.explain:
        return done
    return done._replace(
        grades=replace(done.grades, records=with_explanations(done.grades.records))
    )


def _profiled(draft: Draft, request: ProfileRequest) -> Completed:
    profiles = profile_categories(request, draft.scope, draft.rated, draft.explain)
    grades = draft.grades.without(profiles.failures, draft.scope.service_ids)
    if profiles.grades:
        final = pl.concat(profiles.grades, how="diagonal")
        grades = replace(grades, records=_merged(grades.records, final, draft.scope))
    return Completed(grades, profiles.training, Standards())


def _capped(
    done: Completed, draft: Draft, request: ProfileRequest, norms: dict[int, Norm] | None
) -> Completed:
    ids = draft.scope.service_ids
    capping = Capping(done.grades.records, request.snapshot, ids, norms)
    failures = {}
    for category, models in request.models.items():
        rated = draft.rated.get(category) or RatedServices.none()
        try:
            capping.add(category, rated, done.training.models.get(category, models))
        except Exception as error:  # One category's failure must not cost the others theirs.
            failures[category] = error
    grades = replace(done.grades, records=capping.capped(draft.explain))
    return Completed(grades.without(failures, ids), done.training, capping.standards)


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
