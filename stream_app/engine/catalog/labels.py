"""Keep the labels that operators have given: grades of services, and topics of texts."""

from dataclasses import dataclass, field

from stream_app.engine.catalog.parser import Entry


@dataclass
class Labels:
    """This holds the examples from which the profile and text models learn."""

    grades: dict[int, int] = field(default_factory=dict)
    """By service. These are the labelled set, and every other service is the pool."""
    topics: dict[int, dict[str, list[str]]] = field(default_factory=dict)
    """By category, then by text."""

    def apply(self, entries: list[Entry]) -> list[int]:
        """Take in the labels among the entries, and return the category of each."""
        labels = [entry for entry in entries if entry.type in ("label", "text_label")]
        for entry in labels:
            if entry.type == "label" and entry.is_retracted:
                self.grades.pop(entry.service, None)
            elif entry.type == "label":
                self.grades[entry.service] = entry.fields["grade"]
            elif entry.is_retracted:
                self.topics.get(entry.category, {}).pop(entry.fields["text"], None)
            else:
                texts = self.topics.setdefault(entry.category, {})
                texts[entry.fields["text"]] = entry.fields["labels"]
        return [entry.category for entry in labels]

    def copy(self, categories: set[int]) -> Labels:
        """The topics of other categories are left out."""
        topics = {code: dict(texts) for code, texts in self.topics.items() if code in categories}
        return Labels(dict(self.grades), topics)
