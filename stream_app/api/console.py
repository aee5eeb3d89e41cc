"""These routes put a moderator's questions to the workers. Each waits on a thread of its own."""

from typing import Annotated

from fastapi import APIRouter, Query

from reputed import questions
from reputed.answers import (
    Appeal,
    Associate,
    Case,
    Entry,
    Evidence,
    Page,
    PublicReviews,
    ServiceRow,
)
from reputed.console import Console
from stream_app.api.results import Name


def console_routes(console: Console) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["console"])

    @router.get("/services")
    def services(question: Annotated[questions.Services, Query()]) -> Page[ServiceRow]:
        """List or search the graded services, by default in all categories."""
        return console.page(question)

    @router.get("/cases")
    def cases(question: Annotated[questions.Cases, Query()]) -> Page[Case]:
        """The open cases with the gravest first, or the resolved ones."""
        return console.page(question)

    @router.get("/case")
    def evidence(case: Name) -> Evidence:
        """The evidence on a case, and what each verdict would do to the grade."""
        return console.evidence(case)

    @router.get("/ratings")
    def ratings(question: Annotated[questions.Ratings, Query()]) -> Page[Entry]:
        """A service's ratings or a case's, with their weights and reasons."""
        return console.page(question)

    @router.get("/account")
    def account(question: Annotated[questions.Account, Query()]) -> Page[Entry]:
        """All that one user did, and the rulings on them."""
        return console.page(question)

    @router.get("/rulings")
    def rulings(question: Annotated[questions.Rulings, Query()]) -> Page[Entry]:
        """Rulings, labels, rules, merges and removals."""
        return console.page(question)

    @router.get("/behind")
    def behind(question: Annotated[questions.Behind, Query()]) -> Page[Entry]:
        """The events behind a change of grade."""
        return console.page(question)

    @router.get("/without")
    def without(question: Annotated[questions.Without, Query()]) -> Appeal:
        """A service's grade with and without one rating."""
        return console.without(**dict(question))

    @router.get("/associates")
    def associates(question: Annotated[questions.Associates, Query()]) -> list[Associate]:
        """The accounts that act with the blocked ones."""
        return console.associates(question.user, question.count, question.category)

    @router.get("/public/reviews")
    def public_reviews(question: Annotated[questions.LatestReviews, Query()]) -> PublicReviews:
        """A histogram and the latest reviews, with no user ids. A public key may ask for this."""
        return console.public_reviews(**dict(question))

    return router
