"""Define the errors that reputed raises on purpose, and put validation errors into words."""

from collections.abc import Container
from typing import Any

from pydantic import ValidationError

_QUOTED_CHARACTERS = 60
# pydantic lists its errors all at once, each with a copy of its path.
_MOST_DESCRIBED = 1_000
# pydantic's own messages may quote their input whole.
_MESSAGE_CHARACTERS = 250


class ReputedError(Exception):
    """The user can mend this problem. The message names the cause, and the remedy if known."""


class InvalidEventError(ReputedError):
    """An event has a missing or invalid field, or is too large."""


class InvalidRequestError(ReputedError):
    """A lookup cannot be answered as it was asked."""


class NotFoundError(ReputedError):
    """A lookup names something that is not there."""


class UnavailableError(ReputedError):
    """Kafka or Redis cannot be used at the moment. It is safe to try again."""


class DeliveryError(UnavailableError):
    """Kafka did not confirm these `events`. They carry their times, so they can be sent again."""

    def __init__(self, message: str, events: list[Any]) -> None:
        super().__init__(message)
        self.events = events


def describe(error: ValidationError, secret: Container[str] = ()) -> str:
    """Say on one line which fields are wrong and why, quoting none that is `secret`."""
    if error.error_count() > _MOST_DESCRIBED:
        return f"{error.title}: too many values are of the wrong type to list them"
    problems = []
    for problem in error.errors(include_url=False):
        field = ".".join(str(part)[:_QUOTED_CHARACTERS] for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")[:_MESSAGE_CHARACTERS]
        if problem["type"] == "union_tag_not_found":
            message = "type: Field required, such as service, label, preference or moderation"
        is_secret = field.partition(".")[0] in secret
        if field and not is_secret and problem["type"] not in ("missing", "extra_forbidden"):
            message += f", got {repr(problem['input'])[:_QUOTED_CHARACTERS]}"
        problems.append(f"{field}: {message}" if field else message)
    return "; ".join(problems[:5])
