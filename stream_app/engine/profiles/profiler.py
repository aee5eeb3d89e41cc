"""Grade the categories that have transactions, labels or texts, and retrain those that are due."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from stream_app.engine.profiles import reviews
from stream_app.engine.profiles.final_grade import final_grades
from stream_app.engine.profiles.measures import Measures, measure
from stream_app.engine.profiles.rated import RatedServices
from stream_app.engine.profiles.reviews import MOST_LENDERS, ReviewExamples
from stream_app.engine.profiles.training import ProfileModels, train
from stream_app.engine.state.copying import copy_profiles
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.state.snapshot import ProfileSnapshot, Scope, Snapshot
from stream_app.settings import Settings


@dataclass(frozen=True)
class ProfileRequest:
    """This holds all that profiling needs, besides what the ratings say."""

    snapshot: ProfileSnapshot
    settings: Settings
    models: dict[int, ProfileModels]
    """The last models of each category to profile."""
    retrain: frozenset[int] = frozenset()
    lenders: dict[str, ReviewExamples] = field(default_factory=dict)
    """By category, the examples that those to retrain may borrow."""

    @classmethod
    def of(
        cls,
        ledger: Ledger,
        snapshot: Snapshot,
        last_models: Mapping[int, ProfileModels],
        retrain: Collection[int] = (),
        is_whole: bool = True,
    ) -> Self | None:
        """Copy what goes with a snapshot that was just taken, if any of it is profiled."""
        if not snapshot.profiled:
            return None
        models = {code: last_models.get(code) or ProfileModels() for code in snapshot.profiled}
        copy = copy_profiles(ledger, snapshot, bool(retrain), is_whole)
        return cls(
            copy, ledger.settings, models, frozenset(snapshot.profiled).intersection(retrain)
        )

    def trimmed(self, rated: dict[int, RatedServices]) -> ProfileRequest:
        """Leave out the strings that will not be read, before it goes to another process."""
        nothing = np.empty(0, np.int64)
        aspects = [services.suspect_aspects[1] for services in rated.values()]
        aspects += [services.believed["aspects"].to_numpy() for services in rated.values()]
        samples = [rated[category].reviews for category in self.retrain.intersection(rated)]
        texts = [sample.text for sample in samples if sample]
        snapshot = replace(
            self.snapshot,
            aspects=self.snapshot.aspects.only(np.concatenate([nothing, *aspects])),
            texts=self.snapshot.texts.only(np.concatenate([nothing, *texts])),
        )
        return replace(self, snapshot=snapshot)


@dataclass(frozen=True)
class Training:
    """This holds the new models of the categories that were retrained, or why there are none."""

    models: dict[int, ProfileModels] = field(default_factory=dict)
    failures: dict[int, Exception] = field(default_factory=dict)


@dataclass(frozen=True)
class Profiles:
    """This holds what profiling made of some categories."""

    grades: list[pl.DataFrame] = field(default_factory=list)
    """The `final_grades` of each category."""
    failures: dict[int, Exception] = field(default_factory=dict)
    training: Training = field(default_factory=Training)


def profile_categories(
    request: ProfileRequest, scope: Scope, rated: dict[int, RatedServices], explain: bool
) -> Profiles:
    result = Profiles()
    lenders = dict(request.lenders)
    rated = dict.fromkeys(request.models, RatedServices.none()) | rated
    # The largest go first, so that the smaller ones can borrow their examples.
    for category in sorted(request.models, key=lambda code: (-rated[code].ratings, code)):
        try:
            table = measure(request.snapshot, scope.service_ids, category, rated[category])
            if category in request.retrain:
                _retrain(request, scope, category, rated[category], table, lenders, result.training)
            models = result.training.models.get(category, request.models[category])
            result.grades.append(final_grades(table, rated[category], models, explain))
        except Exception as error:  # One category's failure must not cost the others theirs.
            result.failures[category] = error
    return result


def _retrain(
    request: ProfileRequest,
    scope: Scope,
    category: int,
    rated: RatedServices,
    table: Measures,
    lenders: dict[str, ReviewExamples],
    training: Training,
) -> None:
    """The reviews come first, since what they say is part of each profile."""
    labels = request.snapshot.labels
    name = scope.category_ids.name(category)
    others = [examples for lender, examples in lenders.items() if examples and lender != name]
    try:
        topics = labels.topics.get(category, {})
        texts = request.snapshot.texts
        findings = reviews.read(rated, texts, topics, others[:MOST_LENDERS], request.settings)
        lenders[name] = findings.examples
        models = train(table, rated, findings, labels, scope.service_ids, request.settings)
        training.models[category] = models
    except Exception as error:  # The last models stand, and grading goes on.
        training.failures[category] = error
