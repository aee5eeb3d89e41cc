"""Define the errors with which a job in another process can end."""


class JobError(Exception):
    """A job raised an error, or its process was lost."""

    def __init__(self, kind: str, details: str = "") -> None:
        super().__init__(kind, details)
        self.kind = kind
        """The name of the error's type, or how the process was lost. It quotes no data."""
        self.details = details

    def __str__(self) -> str:
        return self.details or self.kind


def kind_of(error: Exception) -> str:
    return error.kind if isinstance(error, JobError) else type(error).__name__
