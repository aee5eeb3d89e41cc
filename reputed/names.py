"""The names of topics and Redis keys."""

from dataclasses import dataclass

DEFAULT_NAMESPACE = "reputed"
INPUTS = ("ratings", "transactions", "catalog")
OUTPUTS = ("grade-changes", "alerts", "dead-letters")
PARTS = ("meta", "grades", "top", "explanations", "alike", "history")
"""The Redis keys of one category."""


@dataclass(frozen=True)
class Names:
    namespace: str = DEFAULT_NAMESPACE

    def topic(self, kind: str) -> str:
        return f"{self.namespace}.{kind}"

    def kind(self, topic: str) -> str:
        return topic.removeprefix(f"{self.namespace}.")

    @property
    def categories(self) -> str:
        return f"{self.namespace}:categories"

    def key(self, category: str, part: str) -> str:
        # The braces keep a category's keys in one Redis Cluster slot.
        return f"{self.namespace}:{{{category}}}:{part}"
