"""These routes look results up. Ids go in the query string, which can carry any character."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from reputed import browsing, plans
from reputed.browsing import Details, Listing
from reputed.choice import MAX_CANDIDATES, MAX_MEMBERS
from reputed.errors import InvalidRequestError, NotFoundError
from reputed.events import DEFAULT_CATEGORY, MAX_ID_LENGTH, Id
from reputed.lookup import AsyncLookup, Lookup
from reputed.names import Rule
from reputed.pipeline import Pipeline
from reputed.reads import NO_CATEGORY
from reputed.results import (
    Alert,
    Category,
    CategoryStatus,
    Choice,
    Explanation,
    Grade,
    GradeChange,
    Overall,
    Recommendation,
)

MAX_PAGE = 1_000
Name = Annotated[str, Query(min_length=1, max_length=MAX_ID_LENGTH)]
Page = Annotated[list[str], Query(min_length=1, max_length=MAX_PAGE)]
Count = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Offset = Annotated[int, Query(ge=0, le=1_000_000_000)]


class Group(BaseModel):
    """This request asks for an order of services that suits a group of users."""

    members: Annotated[list[Id], Field(max_length=MAX_MEMBERS)]
    candidates: Annotated[list[Id], Field(max_length=MAX_CANDIDATES)] | None = None
    category: Id = DEFAULT_CATEGORY
    rule: Rule = "ranked-pairs"


def result_routes(lookup: AsyncLookup, slow: Lookup) -> APIRouter:
    """Build the routes. A search and a group's choice run on threads, and use `slow`."""
    router = APIRouter(prefix="/v1", tags=["results"])

    @router.get("/grades")
    async def grades(
        service: Page,
        category: Name = DEFAULT_CATEGORY,
    ) -> dict[str, Grade | None]:
        """Repeat `service` for a page of them. Null means no grade."""
        return await lookup.grades(service, category)

    @router.get("/mixed-grades")
    async def mixed_grades(service: Page, category: Page) -> list[Grade | None]:
        """Repeat `service` and `category` together, for a page from several categories."""
        if len(service) != len(category):
            raise InvalidRequestError("Give one category for each service.")
        return await lookup.mixed_grades(zip(service, category, strict=True))

    @router.get("/overall")
    async def overall(service: Page) -> dict[str, Overall | None]:
        """Each service's categories, and one grade for them all."""
        return await lookup.overall(service)

    @router.get("/merged-into")
    async def merged_into(service: Name, category: Name = DEFAULT_CATEGORY) -> str | None:
        """The service that this one counts for. Null unless it has been merged."""
        return await lookup.merged_into(service, category)

    @router.get("/category-status")
    async def category_status(category: Name = DEFAULT_CATEGORY) -> CategoryStatus:
        """What its rules, previews and profile model do, as of its last refresh."""
        if status := await lookup.category_status(category):
            return status
        raise NotFoundError(f"There is no category {category!r}.")

    @router.get("/top")
    async def top(
        category: Name = DEFAULT_CATEGORY, count: Count = 10, offset: Offset = 0
    ) -> list[Listing]:
        """Rated services by `low`, best first."""
        return await lookup.run(category, browsing.top(count, offset))

    @router.get("/search")
    def search(text: Name, category: Name = DEFAULT_CATEGORY, count: Count = 50) -> list[Listing]:
        """By part of the id or the name."""
        return slow.run(category, browsing.search(text, count))

    @router.get("/service")
    async def details(service: Name, category: Name = DEFAULT_CATEGORY) -> Details:
        return await lookup.run(category, browsing.details(service))

    @router.get("/names")
    async def names(service: Page, category: Name = DEFAULT_CATEGORY) -> dict[str, str | None]:
        return await lookup.run(category, browsing.names(service))

    @router.get("/explanation")
    async def explanation(service: Name, category: Name = DEFAULT_CATEGORY) -> Explanation:
        return (await details(service, category)).explanation

    @router.get("/history")
    async def history(service: Name, category: Name = DEFAULT_CATEGORY) -> list[GradeChange]:
        """Its last 20 changes of grade, newest first."""
        return await lookup.history(service, category)

    @router.get("/recommendations")
    async def recommendations(
        user: Name, category: Name = DEFAULT_CATEGORY
    ) -> list[Recommendation]:
        return await lookup.recommendations(user, category)

    @router.post("/choice")
    def choice(group: Group) -> Choice:
        return slow.choose(group.members, group.candidates, group.category, group.rule)

    @router.get("/alerts")
    async def alerts(category: str | None = None, count: Count = 100) -> list[Alert]:
        """The newest first, by default of all categories."""
        return await lookup.run(NO_CATEGORY, plans.alerts(count, category))

    @router.get("/categories")
    async def categories(count: Count = 100, offset: Offset = 0) -> list[Category]:
        """Those with the most ratings first."""
        return await lookup.categories(count, offset)

    @router.get("/to-label")
    async def to_label(category: Name = DEFAULT_CATEGORY) -> list[Listing]:
        """The services whose labels would teach the profile model most."""
        return await lookup.run(category, browsing.to_label())

    @router.get("/key")
    async def roles(request: Request) -> list[str]:
        """What the caller's key may do: any of `public`, `read`, `write` and `admin`."""
        return sorted(request.scope["roles"])

    @router.get("/status")
    async def status() -> Pipeline:
        return await lookup.run(NO_CATEGORY, plans.pipeline())

    return router
