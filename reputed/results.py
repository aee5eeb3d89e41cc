"""What reputed publishes, in Redis and on its output topics."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Grade(Result):
    """A service's record in the `grades` hash."""

    grade: int = Field(ge=1, le=5)
    """A tier within the category: 3 is typical and 5 is best. These are not stars."""
    score: float | None
    """On the category's scale. Null with no ratings."""
    low: float | None
    """The lower end of the score's 90% interval. Rank by this."""
    high: float | None
    ratings: int
    """How many ratings stand."""
    discounted: int
    """How many of them are held suspect."""
    provisional: bool
    """True while there is too little evidence."""
    source: str
    """The method that set the grade."""
    as_of: datetime | None
    """The time of the service's newest rating. Null when none has a known time."""


class DeadLetter(Result):
    """A message that was refused."""

    id: str
    """The same for every repeat of this letter."""
    reason: str
    topic: str
    partition: int
    offset: int
    size: int
    """The length of the original value in bytes."""
    value_base64: str | None
    """The original value, up to its first 512 KiB. Null for a null value."""
    preview: str | None
    """The start of the value as text, for people."""
