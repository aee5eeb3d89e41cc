"""This module prints a service's grade and the reasons for it, for `get` and `grade --explain`."""

import textwrap
from collections.abc import Iterator
from typing import Self

from pydantic_core import from_json

from reputed.errors import ReputedError
from reputed.results import Alike, Explanation, Grade, GradeChange, Overall, Profile, Reviews
from stream_app.files.printable import printable
from stream_app.settings import Scale

_BAR = 40
_WIDTH = 80
_CAUSES = {
    "ratings": "its own ratings or orders",
    "borders": "the rest of the category",
    "moderation": "a ruling, rule or merge",
    "settings": "new settings",
}


class Report(Explanation, Grade):
    """A report holds one service's grade, explanation, similar services and changes of grade."""

    category: str
    service_id: str
    alike: list[Alike]
    history: list[GradeChange]

    @classmethod
    def of(
        cls, record: dict[str, object], explanation: str, alike: str | None, history: str | None
    ) -> Self:
        lists = {"alike": from_json(alike or "[]"), "history": from_json(history or "[]")}
        return cls.model_validate(record | from_json(explanation) | lists)

    def show(self, form: str, scale: Scale) -> None:
        if form == "json":
            print(self.model_dump_json())
        else:
            print("\n".join(map(printable, self._lines(scale))))

    def _lines(self, scale: Scale) -> Iterator[str]:
        provisional = ", provisional" if self.provisional else ""
        contested = ", contested" if self.contested else ""
        capped = f", capped by {self.capped_by}" if self.capped_by else ""
        grade = f"grade {self.grade} of 5{provisional}{contested}{capped} ({self.source})"
        yield f"{self.service_id} in {self.category}: {grade}"
        if self.summary:
            yield from ("", *(f"  {line}" for line in textwrap.wrap(self.summary, _WIDTH)), "")
        if self.ratings:
            yield f"  average  {self.average:.2f} of {self.ratings:,} ratings"
            if self.discounted and self.stars is not None:
                yield f"  stars    {self.stars:.2f} without the {self.discounted:,} discounted"
            yield f"  score    {self.score:.2f}, likely between {self.low:.2f} and {self.high:.2f}"
        if self.borders:
            yield f"  borders  {', '.join(f'{border:.2f}' for border in self.borders)}"
        if self.to_next_grade is not None and self.source != "profile":
            yield f"  next     a score {self.to_next_grade:.2f} higher would raise the grade"
        if self.as_of:
            yield f"  newest   {self.as_of:%Y-%m-%d %H:%M} UTC"
        if self.ratings:
            yield from ("", *self._histogram(scale))
        sections = {
            "Profile": list(_profile_lines(self.profile)) if self.profile else [],
            "Reviews": list(_review_lines(self.reviews)) if self.reviews else [],
            "Findings": [
                f"{f.kind}: {f.reason} ({f.ratings:,} ratings"
                + (f", {f.first_day} to {f.last_day})" if f.first_day else ")")
                for f in self.findings
            ],
            f"Discounted ratings, the newest {len(self.discounted_ratings)}": [
                f"{r.day or 'undated'}  {r.user_id}  score {r.score:g}, "
                f"weight {r.weight:.2f}: {r.reason}"
                for r in self.discounted_ratings
            ],
            "Rated alike, nearest first for their size": [
                f"{a.service_id} ({a.votes:,} equal scores)" for a in self.alike
            ],
            "History": [
                f"{c.time:%Y-%m-%d %H:%M}  {c.previous} to {c.grade}, from {_CAUSES[c.cause]}"
                + (f". {c.reason}" if c.reason else "")
                for c in self.history
            ],
        }
        for title, lines in sections.items():
            if lines:
                yield from ("", title, *(f"  {line}" for line in lines))

    def _histogram(self, scale: Scale) -> Iterator[str]:
        steps = len(self.distribution)
        per_mark = max(max(self.distribution) / _BAR, 1)
        for step in reversed(range(steps)):
            count = self.distribution[step]
            discounted = self.discounted_distribution[step]
            score = scale.low + (scale.high - scale.low) * step / (steps - 1)
            bar = "#" * round((count - discounted) / per_mark)
            bar += "." * round(discounted / per_mark)
            note = f" ({discounted:,} discounted)" if discounted else ""
            yield f"  {score:>6g}  {bar:<{_BAR + 1}} {count:,}{note}"


def _profile_lines(profile: Profile) -> Iterator[str]:
    if profile.grade:
        rival = (
            f"; by its ratings alone, {profile.consensus_grade}" if profile.consensus_grade else ""
        )
        yield (
            f"grade {profile.grade} by its profile, learned from {profile.learned_from}, "
            f"with {profile.say:.0%} of the say{rival}"
        )
    for d in profile.drivers:
        yield f"{d.effect:+.1f} grades: {d.measure} is {d.value:g}, usually {d.usual:g}"
    yield ", ".join(f"{name} {value:g}" for name, value in profile.measures.items())


def _review_lines(reviews: Reviews) -> Iterator[str]:
    for label, share in reviews.shares.items():
        borrowed = " (borrowed from another category)" if label in reviews.borrowed else ""
        yield f"{label}: {share:.0%} of {reviews.texts:,} texts{borrowed}"
    if reviews.contradictions:
        yield f"{reviews.contradictions:,} contradict their stars, such as:"
    for review in reviews.contradicting:
        yield f"  {review.user_id}  score {review.score:g}: {review.text}"


def show_overall(service: str, overall: Overall, form: str) -> None:
    if form == "json":
        print(overall.model_dump_json())
        return
    provisional = ", provisional" if overall.provisional else ""
    lines = [f"{service}: grade {overall.grade} of 5{provisional}", ""]
    lines += [*(f"  {line}" for line in textwrap.wrap(overall.summary, _WIDTH)), ""]
    for category, grade in overall.categories.items():
        notes = ", provisional" * grade.provisional
        notes += f", capped by {grade.capped_by}" if grade.capped_by else ""
        lines.append(f"  {category}: grade {grade.grade} from {grade.ratings:,} ratings{notes}")
    print("\n".join(map(printable, lines)))


def only_category(service: str, categories: list[str]) -> str:
    if not categories:
        raise ReputedError(f"There is no grade for {service!r}.")
    if len(categories) > 1:
        some = ", ".join(map(repr, sorted(categories)[:10]))
        raise ReputedError(
            f"{service!r} has grades in {some}. Choose one with --category, or see --overall."
        )
    return categories[0]
