"""These routes give data out as files."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from reputed.answers import UserData
from reputed.console import Console
from reputed.events import MAX_ID_LENGTH
from stream_app.api.gate import ADMIN, require
from stream_app.api.results import Name
from stream_app.files.grade_export import MEDIA_TYPES, Format, grades_file


def export_routes(console: Console) -> APIRouter:
    router = APIRouter(prefix="/v1/export", tags=["exports"])
    content = {media_type: {"schema": {"type": "string"}} for media_type in MEDIA_TYPES.values()}

    @router.get("/grades", response_class=Response, responses={200: {"content": content}})
    def grades(
        category: Annotated[str | None, Query(min_length=1, max_length=MAX_ID_LENGTH)] = None,
        format: Format = "csv",
    ) -> Response:
        """Every graded service, rated or not, by default of all categories."""
        return Response(
            grades_file(console.all_grades(category), format),
            headers={"Content-Disposition": f'attachment; filename="grades.{format}"'},
            media_type=MEDIA_TYPES[format],
        )

    @router.get("/user")
    def user_data(user: Name, request: Request) -> UserData:
        """Everything that is held on one user. This needs an admin key."""
        require(request.scope, ADMIN)
        return console.user_data(user)

    return router
