"""Pass a question to the workers and collect their replies, over Redis's publish and subscribe.

That needs no address or key beyond Redis's own, and Redis stores nothing of what passes.
"""

import time
import uuid
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from reputed.errors import InvalidRequestError, NotFoundError, ReputedError, UnavailableError
from reputed.names import Names
from reputed.questions import Question

_ERRORS = {
    kind.__name__: kind
    for kind in (InvalidRequestError, NotFoundError, UnavailableError, ReputedError)
}


class Request(BaseModel):
    """A request is a question on its way to the workers."""

    id: str
    kind: str
    """The name of the question's class."""
    question: dict[str, Any]
    seconds: float
    """How long the asker will wait."""
    slices: dict[int, tuple[int, int]] | None = None
    """For a list of all categories, the rows that are wanted of each partition.

    Until the asker knows them, each partition gives only the values by which it is sorted.
    """

    @classmethod
    def of(
        cls, question: Question, seconds: float, slices: dict[int, tuple[int, int]] | None = None
    ) -> Request:
        return cls(
            id=uuid.uuid4().hex,
            kind=type(question).__name__,
            question=question.model_dump(mode="json"),
            seconds=seconds,
            slices=slices,
        )


class Reply(BaseModel):
    """A reply is one partition's answer, or its error."""

    partition: int = 0
    awaited: int = 1
    """How many partitions will reply."""
    answer: Any = None
    error: tuple[str, str] | None = None
    """The name of its class, and its message."""


class Part(BaseModel):
    """This is one partition's answer to a question for a list."""

    total: int
    listed_at: float
    ranks: list[Any] = []
    """The values by which the rows are sorted."""
    items: list[Any] = []
    """Null in place of one that has been erased."""
    counts: dict[str, int] = {}


def exchange(redis: Any, names: Names, request: Request, on_cluster: bool) -> dict[int, Any]:
    """Return the answer of every partition that the question concerns."""
    deadline = time.monotonic() + request.seconds
    with redis.pubsub() as replies:

        def next_message() -> Any:
            while (left := deadline - time.monotonic()) > 0:
                if message := replies.get_message(timeout=left):
                    return message["data"]
            raise UnavailableError(
                f"The workers did not answer in {request.seconds:g} seconds. "
                "They may be busy, or handing partitions over."
            )

        replies.subscribe(names.answers(request.id))
        next_message()  # No reply may come before the subscription is confirmed.
        listeners = redis.publish(names.questions, request.model_dump_json())
        # A node of a Cluster counts only its own subscribers.
        if not listeners and not on_cluster:
            raise UnavailableError("No worker is listening, and only a worker can answer this.")
        return collect(lambda: Reply.model_validate_json(next_message()))


def collect(next_reply: Callable[[], Reply]) -> dict[int, Any]:
    answers = {}
    while True:
        reply = next_reply()
        if reply.error:
            kind, message = reply.error
            raise _ERRORS[kind](message)
        answers[reply.partition] = reply.answer
        if len(answers) >= reply.awaited:
            return dict(sorted(answers.items()))
