"""Name the Kafka topics, the Redis keys, the default servers and the rules of group choice."""

from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

DEFAULT_NAMESPACE = "reputed"
DEFAULT_KAFKA = "127.0.0.1:9092"
DEFAULT_REDIS = "redis://127.0.0.1:6379"
REDIS_SCHEMES = (
    "unix",
    *(f"redis{s}{kind}" for s in ("", "s") for kind in ("", "+sentinel", "+cluster")),
)
INPUTS = ("ratings", "transactions", "catalog")
OUTPUTS = ("grade-changes", "alerts", "dead-letters")
GRADE_PARTS = ("grades", "top", "explanations", "alike", "trends", "history")
USER_PARTS = ("recommendations", "segments", "members")
CATALOG_PARTS = ("services", "attributes", "fallbacks", "merges")
PARTS = ("meta", *GRADE_PARTS, *USER_PARTS, *CATALOG_PARTS)
"""The Redis keys of one category."""
Rule = Literal["ranked-pairs", "average", "least-misery", "most-pleasure"]


def redis_address(url: str) -> str:
    """Where Redis is, without the password, for messages."""
    parts = urlsplit(url)
    return parts.netloc.rpartition("@")[2] or parts.path


def is_cluster(url: str) -> bool:
    return urlsplit(url).scheme.endswith("+cluster")


@dataclass(frozen=True)
class Names:
    """This builds the names of the Kafka topics and Redis keys of one namespace."""

    namespace: str = DEFAULT_NAMESPACE

    def topic(self, kind: str) -> str:
        return f"{self.namespace}.{kind}"

    def kind(self, topic: str) -> str:
        return topic.removeprefix(f"{self.namespace}.")

    @property
    def categories(self) -> str:
        return f"{self.namespace}:categories"

    @property
    def sizes(self) -> str:
        return f"{self.namespace}:sizes"

    @property
    def services(self) -> str:
        return f"{self.namespace}:services"

    @property
    def workers(self) -> str:
        return f"{self.namespace}:workers"

    @property
    def alerts(self) -> str:
        return f"{self.namespace}:alerts"

    @property
    def questions(self) -> str:
        """The channel on which the workers listen."""
        return f"{self.namespace}:questions"

    def answers(self, request: str) -> str:
        return f"{self.namespace}:answers:{request}"

    def erased(self, partition: int) -> str:
        return f"{self.namespace}:erased:{partition}"

    def key(self, category: str, part: str) -> str:
        # The braces keep a category's keys in one Redis Cluster slot.
        return f"{self.namespace}:{{{category}}}:{part}"
