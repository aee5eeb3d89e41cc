"""Give a moderator's programs all that the console in the browser shows."""

import time
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from reputed import browsing, plans
from reputed.answers import (
    Appeal,
    Associate,
    Evidence,
    Page,
    PublicReviews,
    ServiceRow,
    UserData,
)
from reputed.browsing import Details, Listing
from reputed.connections import REDIS_ERRORS
from reputed.errors import InvalidRequestError, NotFoundError, UnavailableError, describe
from reputed.events import DEFAULT_CATEGORY
from reputed.exchange import Part, Request, exchange
from reputed.lookup import Lookup
from reputed.names import DEFAULT_NAMESPACE, DEFAULT_REDIS, is_cluster
from reputed.pipeline import Pipeline
from reputed.plans import Id
from reputed.questions import (
    MAX_COUNT,
    Account,
    Associates,
    EvidenceOn,
    LatestReviews,
    ListQuestion,
    Question,
    Without,
)
from reputed.reads import NO_CATEGORY

# To find a page of all categories, each partition sends one value for every row before it.
MAX_MIXED_OFFSET = 100_000


class Console(Lookup):
    """A console is a `Lookup` that also puts questions to the workers. Threads may share one.

    >>> with Console("redis://127.0.0.1:6379") as console:
    ...     console.page(Cases(kind="attack"))
    """

    def __init__(
        self,
        redis: str = DEFAULT_REDIS,
        *,
        namespace: str = DEFAULT_NAMESPACE,
        timeout: float = 1,
        patience: float = 15,
    ) -> None:
        """It waits `patience` seconds for the workers, and then raises `UnavailableError`."""
        super().__init__(redis, namespace=namespace, timeout=timeout)
        self._patience = patience

    def page[Item](self, question: ListQuestion[Item]) -> Page[Item]:
        listing = question.listing or uuid.uuid4().hex
        question = question.model_copy(update={"listing": listing})
        slices = self._slices(question) if question.category is None else None
        parts = self._parts(question, slices).values()
        rows = [row for part in parts for row in zip(part.ranks, part.items, strict=True)]
        rows.sort(key=lambda row: row[0], reverse=question.is_descending)
        items: list[Any] = [question.item.model_validate(item) for _, item in rows if item]
        listed_at = max(part.listed_at for part in parts)
        counts: Counter[str] = Counter()
        for part in parts:
            counts.update(part.counts)
        return Page(
            items=self._with_records(items) if issubclass(question.item, ServiceRow) else items,
            total=sum(part.total for part in parts),
            offset=question.offset,
            listing=listing,
            listed_at=datetime.fromtimestamp(listed_at or time.time(), UTC),
            counts=counts,
        )

    def every[Item](self, question: ListQuestion[Item]) -> Iterator[Item]:
        """Yield the whole of a list, from the question's `offset` on."""
        first = self.page(question.model_copy(update={"count": MAX_COUNT}))
        yield from first.items
        for offset in range(question.offset + MAX_COUNT, first.total, MAX_COUNT):
            place = {"count": MAX_COUNT, "offset": offset, "listing": first.listing}
            page = self.page(question.model_copy(update=place))
            if page.listed_at != first.listed_at:
                raise UnavailableError("A worker has lost its place in the list. Start again.")
            yield from page.items

    def evidence(self, case: str) -> Evidence:
        """Return a case with its evidence, and what each verdict would do to the grade."""
        for answer in filter(None, self._answers(_question(EvidenceOn, case=case)).values()):
            evidence = Evidence.model_validate(answer)
            return evidence.model_copy(update={"case": self._with_records([evidence.case])[0]})
        raise NotFoundError("There is no such case. Its finding may have gone.")

    def without(
        self,
        service: Id,
        category: Id = DEFAULT_CATEGORY,
        *,
        user: Id | None = None,
        rating_id: Id | None = None,
    ) -> Appeal:
        """Return the service's grade with and without one rating. This changes nothing."""
        asked = {"service": service, "category": category, "user": user, "rating_id": rating_id}
        (answer,) = self._answers(_question(Without, **asked)).values()
        return Appeal.model_validate(answer)

    def associates(
        self, users: Iterable[Id] = (), count: int = 200, category: str | None = None
    ) -> list[Associate]:
        """Suggest accounts that act with these users or, by default, with all that are blocked."""
        question = _question(Associates, user=plans.ids(users), count=count, category=category)
        sums: dict[str, Counter[str]] = {}
        for answer in self._answers(question).values():
            for found in answer:
                sums.setdefault(found.pop("user_id"), Counter()).update(found)
        merged = [Associate(user_id=user, **figures) for user, figures in sums.items()]
        return sorted(merged, key=lambda one: (-one.closeness, one.user_id))[:count]

    def public_reviews(
        self, service: Id, category: Id = DEFAULT_CATEGORY, count: int = 10
    ) -> PublicReviews:
        """Return a histogram and the latest reviews, with nothing that identifies a user."""
        asked = {"service": service, "category": category, "count": count}
        question = _question(LatestReviews, **asked)
        shown = self.run(category, plans.public_figures(question.service))
        (reviews,) = self._answers(question).values()
        return PublicReviews.model_validate(shown | {"reviews": reviews})

    def user_data(self, user: Id) -> UserData:
        """Return everything that is held on a user, for an access request."""
        entries = list(self.every(_question(Account, user=user)))
        categories = sorted({entry.category for entry in entries if entry.category})
        derived = self.run(NO_CATEGORY, plans.user_records(str(user), categories))
        return UserData(user_id=str(user), entries=entries, derived=derived)

    def all_grades(self, category: Id | None = None) -> Iterator[ServiceRow]:
        """Yield every service that has a grade, rated or not. This needs no worker."""
        known = self.run(NO_CATEGORY, plans.category_names())
        if category is not None and str(category) not in known:
            raise NotFoundError(f"There is no category {category!r}.")
        for name in known if category is None else [str(category)]:
            records = self.run(name, plans.whole("grades"))
            described = self.run(name, plans.whole("services"))
            for service in sorted(records):
                yield ServiceRow(
                    category=name,
                    service_id=service,
                    name=from_json(described.get(service, "{}")).get("name"),
                    record=from_json(records[service]),
                )

    def service(self, service: Id, category: Id = DEFAULT_CATEGORY) -> Details:
        """Return all that is published about a service, with its rank."""
        return self.run(category, browsing.details(str(service)))

    def service_names(
        self, services: Iterable[Id], category: Id = DEFAULT_CATEGORY
    ) -> dict[str, str | None]:
        return self.run(category, browsing.names(plans.ids(services)))

    def to_label(self, category: Id = DEFAULT_CATEGORY) -> list[Listing]:
        """List the services whose labels would teach the profile model most."""
        return self.run(category, browsing.to_label())

    def status(self) -> Pipeline:
        """Return the workers' health."""
        return self.run(NO_CATEGORY, plans.pipeline())

    def _slices(self, question: ListQuestion[Any]) -> dict[int, tuple[int, int]]:
        """Find which of each partition's rows fall on the page."""
        if question.offset > MAX_MIXED_OFFSET:
            raise InvalidRequestError(f"Past row {MAX_MIXED_OFFSET:,}, name a category.")
        parts = self._parts(question, None)
        rows = [(rank, number) for number, part in parts.items() for rank in part.ranks]
        rows.sort(key=lambda row: row[0], reverse=question.is_descending)
        before, through = (
            Counter(number for _, number in rows[:end])
            for end in (question.offset, question.offset + question.count)
        )
        return {number: (before[number], through[number]) for number in parts}

    def _parts(
        self, question: Question, slices: dict[int, tuple[int, int]] | None
    ) -> dict[int, Part]:
        answers = self._answers(question, slices)
        return {number: Part.model_validate(answer) for number, answer in answers.items()}

    def _answers(
        self, question: Question, slices: dict[int, tuple[int, int]] | None = None
    ) -> dict[int, Any]:
        request = Request.of(question, self._patience, slices)
        try:
            return exchange(self.redis, self.names, request, is_cluster(self._url))
        except REDIS_ERRORS as error:
            raise self.unavailable(error) from error

    def _with_records[Row: ServiceRow](self, rows: list[Row]) -> list[Row]:
        records = self.mixed_grades((row.service_id, row.category) for row in rows)
        pairs = zip(rows, records, strict=True)
        return [row.model_copy(update={"record": record}) for row, record in pairs]


def _question[Kind: Question](kind: type[Kind], **fields: Any) -> Kind:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise InvalidRequestError(describe(error)) from None
