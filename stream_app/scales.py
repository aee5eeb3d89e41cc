"""This module holds the workers' rating scales, which apply unless the settings give others."""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel

from reputed.errors import ReputedError
from stream_app.settings import Scale, Settings


class Scales(BaseModel):
    """This holds the settings `scale` and `scales`. The first is None if it was never given."""

    scale: Scale | None = None
    scales: dict[str, Scale] = {}

    @classmethod
    def given_in(cls, settings: Settings) -> Self:
        scales = dict(sorted(settings.scales.items()))
        return cls(scale=settings.scale if settings.has_scale else None, scales=scales)

    def fill_in(self, settings: Settings) -> Settings:
        """Return the settings, with these scales wherever they give none."""
        update: dict[str, object] = {"scales": self.scales | settings.scales}
        if self.scale and not settings.has_scale:
            update["scale"] = self.scale
        return settings.model_copy(update=update)

    def check(self, settings: Settings, categories: Iterable[str]) -> None:
        """Refuse a sender that was given another scale than these for any of the categories."""
        given = Scales.given_in(settings)
        for category in categories:
            ours = given.of(category)
            theirs = self.of(category)
            if ours and theirs and ours != theirs:
                raise ReputedError(
                    f"Nothing was sent: these scores are on the scale {ours}, but the workers "
                    f"grade the category {category!r} on {theirs}. Convert the scores and leave "
                    f"--scale out, or restart the workers with the scale {ours}."
                )

    def of(self, category: str) -> Scale | None:
        return self.scales.get(category, self.scale)
