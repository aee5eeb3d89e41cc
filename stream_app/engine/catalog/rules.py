"""Keep the rules that a marketplace has stated."""

from collections import defaultdict

from reputed.events import Rule
from stream_app.engine.catalog.parser import Entry

MOST_RULES = 100
"""A category applies this many. Any more are reported."""
_EVERY_CATEGORY = 0


class Rules:
    """This holds the rules of each category, and those that apply in them all."""

    def __init__(self) -> None:
        self._by_category: dict[int, dict[tuple[bool, str], Rule]] = defaultdict(dict)

    def apply(self, entries: list[Entry]) -> list[Entry]:
        """Take in the rules among the entries, and return those entries."""
        rules = [entry for entry in entries if entry.type == "rule"]
        for entry in rules:
            key = "preview" in entry.fields, entry.fields["name"]
            if entry.is_retracted:
                self._by_category[entry.category].pop(key, None)
            else:
                self._by_category[entry.category][key] = Rule.model_validate(entry.fields)
        return rules

    def of(self, category: int) -> list[Rule]:
        """Return them by name, with previews last. A category's own replaces one for them all."""
        everywhere = self._by_category.get(_EVERY_CATEGORY, {})
        rules = everywhere | self._by_category.get(category, {})
        return [rules[key] for key in sorted(rules)]
