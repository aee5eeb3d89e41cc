"""Answer each kind of question from one partition's state."""

import asyncio
from typing import Any

import numpy as np
import polars as pl

from reputed import questions
from reputed.answers import Appeal
from reputed.errors import NotFoundError, UnavailableError
from reputed.events import user_hash
from reputed.exchange import Part
from reputed.questions import ListQuestion, Question
from stream_app.codec.layouts import RATINGS
from stream_app.engine.grading.rescoring import CurrentModels
from stream_app.engine.inspection.associates import AssociatesRequest, associates
from stream_app.engine.inspection.selections import Scope, rows_of_service, the_service, users_named
from stream_app.engine.inspection.weights import Weigher
from stream_app.engine.inspection.what_if import outcome, outcome_without
from stream_app.engine.state.copying import copy_rows
from stream_app.service.answering.cases import CaseList
from stream_app.service.answering.events import EventList
from stream_app.service.answering.listings import Listing, Listings
from stream_app.service.answering.reviews import LatestReviewList
from stream_app.service.answering.services import ServiceList
from stream_app.service.partition import Partition
from stream_app.service.publishing.publisher import Publisher

_PLACE = {"offset", "count"}


class Answerer:
    """This reads one partition's ledger and latest results. It changes neither."""

    def __init__(self, partition: Partition, models: CurrentModels, publisher: Publisher) -> None:
        ledger = self._ledger = partition.ledger
        self._number = partition.number
        self._models = models
        weigher = Weigher(ledger, models, publisher.findings.doubts)
        self._listings = Listings()
        self._services = ServiceList(ledger, publisher.published)
        self._cases = CaseList(ledger, models, publisher.findings)
        self._events = EventList(ledger, models, weigher, publisher.published, self._cases)
        self._reviews = LatestReviewList(ledger, weigher, publisher.findings)

    async def answer(self, question: Question, slices: dict[int, tuple[int, int]] | None) -> Any:
        category = None
        if question.category and (category := self._ledger.find_category(question.category)) < 0:
            raise NotFoundError(f"There is no category {question.category!r}.")
        match question:
            case ListQuestion():
                return await self._part(question, category, slices)
            case questions.EvidenceOn():
                return await self._cases.evidence(question.case)
            case questions.Without():
                return await self._appeal(question, category)
            case questions.LatestReviews():
                service = the_service(self._ledger, question.service, category)
                return self._reviews.reviews(service, question.count)
        assert isinstance(question, questions.Associates)
        request = AssociatesRequest.of(self._ledger, question.user, category)
        # An account's closeness is summed over the partitions, so each gives all that it may.
        most = questions.MAX_ASSOCIATES
        return await asyncio.to_thread(associates, request, most) if request else []

    async def _part(
        self, question: Any, category: int | None, slices: dict[int, tuple[int, int]] | None
    ) -> Part:
        user = getattr(question, "user", None)
        if user and not len(users_named(self._ledger, [user])):
            # An earlier list must not tie anything to a user who has been erased since.
            return Part(total=0, listed_at=0)
        name = user_hash(type(question).__name__ + question.model_dump_json(exclude=_PLACE))
        if not (listing := self._listings.get(name)):
            rows = await self._rows(question, category)
            listing = await asyncio.to_thread(Listing.sorted, rows, question.is_descending)
            self._listings.put(name, listing)
        part = Part(total=len(listing.rows), listed_at=listing.listed_at)
        start, end = question.offset, question.offset + question.count
        if category is None and slices is None:
            part.ranks = listing.rows["rank"][:end].to_list()
            return part
        start, end = slices.get(self._number, (0, 0)) if slices else (start, end)
        rows = listing.rows[start:end].head(questions.MAX_COUNT)
        part.ranks = rows["rank"].to_list()
        handles = rows["handle"].to_list()
        if isinstance(question, questions.Services):
            part.items = self._services.items(handles)
        elif isinstance(question, questions.Cases):
            part.items = list(map(self._cases.case, handles))
            part.counts = self._cases.counts(question, category)
        else:
            part.items = self._events.items(handles, category)
        return part

    async def _rows(self, question: Any, category: int | None) -> pl.DataFrame:
        if isinstance(question, questions.Services):
            return await self._services.rows(question, category)
        if isinstance(question, questions.Cases):
            return self._cases.rows(question, category)
        is_only_one_asked = category is not None
        return self._events.rows(question, Scope(category, is_only_one_asked or not self._number))

    async def _appeal(self, question: questions.Without, category: int | None) -> Appeal:
        ledger = self._ledger
        table = ledger.tables[RATINGS]
        service = the_service(ledger, question.service, category)
        if service in ledger.moderation.removed:
            raise NotFoundError("The service has been removed, so it has no grade.")
        rows = rows_of_service(ledger, RATINGS, service)
        name, wanted = (
            ("rating_id", question.rating_id) if question.rating_id else ("user_id", question.user)
        )
        is_it = table.values(name, rows).eq_missing(wanted).to_numpy()
        if not is_it.any():
            raise NotFoundError("The service has no such rating.")
        if not self._models.can_rescore()[category]:
            raise UnavailableError("The category has not been graded yet.")
        request = self._models.request_for(copy_rows(ledger, rows)).detached()
        now = await asyncio.to_thread(outcome, request)
        without = await asyncio.to_thread(outcome_without, request, np.flatnonzero(is_it))
        return Appeal(now=now, without=without)
