"""Create and check the topics, and find a category's home among their partitions."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec
from kafka.errors import KafkaError, TopicAlreadyExistsError
from kafka.partitioner import murmur2

from reputed.errors import ReputedError
from reputed.names import INPUTS, OUTPUTS
from stream_app.settings import Settings

_CONNECT_MILLISECONDS = 8_000
_REQUEST_MILLISECONDS = 20_000


@dataclass(frozen=True)
class Topology:
    partitions: int
    topic_ids: dict[str, str]
    """By kind of input. A topic that is deleted and made again has a new id."""


@lru_cache(maxsize=1 << 17)
def home_partition(category: str, partitions: int) -> int:
    """Where Java's default partitioner sends the category's name."""
    return int((murmur2(category.encode()) & 0x7FFFFFFF) % partitions)


@contextlib.contextmanager
def admin_client(settings: Settings) -> Iterator[KafkaAdminClient]:
    try:
        admin = KafkaAdminClient(
            bootstrap_servers=settings.kafka.split(","),
            bootstrap_timeout_ms=_CONNECT_MILLISECONDS,
            request_timeout_ms=_REQUEST_MILLISECONDS,
        )
    except KafkaError:
        raise ReputedError(
            f"Cannot reach Kafka at {settings.kafka}. Set --kafka, or start one with `reputed up`."
        ) from None
    try:
        yield admin
    except KafkaError as error:
        raise ReputedError(f"Kafka at {settings.kafka} failed: {error}") from None
    finally:
        admin.close()


def ensure_topics(settings: Settings) -> Topology:
    """Create the topics that are missing, and refuse those that would give wrong grades."""
    names = settings.names
    with admin_client(settings) as admin:
        existing = set(admin.list_topics())
        inputs = [names.topic(kind) for kind in INPUTS if names.topic(kind) in existing]
        partitions = settings.partitions
        if inputs:
            partitions = len(admin.describe_topics(inputs[:1])[0]["partitions"])
        replicas = settings.replication or min(3, len(admin.describe_cluster()["brokers"]))
        configs = {
            "cleanup.policy": "delete",
            "retention.ms": str(settings.retention_days * 86_400_000),
            "min.insync.replicas": str(min(2, max(1, replicas - 1))),
        }
        for kind in (*INPUTS, *OUTPUTS):
            if names.topic(kind) not in existing:
                count = partitions if kind in INPUTS else 1
                topic = {"num_partitions": count, "replication_factor": replicas}
                # Another worker may be creating it at this moment.
                with contextlib.suppress(TopicAlreadyExistsError):
                    admin.create_topics({names.topic(kind): {**topic, "configs": configs}})
        admin.wait_for_topics([names.topic(kind) for kind in (*INPUTS, *OUTPUTS)])
        _refuse_compaction(admin, inputs)
        return _topology(admin, settings)


def read_topology(settings: Settings) -> Topology:
    with admin_client(settings) as admin:
        return _topology(admin, settings)


def offset_ranges(settings: Settings, partitions: list[int]) -> dict[tuple[str, int], range]:
    """The offsets that Kafka still has, by kind of input and partition."""
    places = {
        (kind, partition): TopicPartition(settings.names.topic(kind), partition)
        for kind in INPUTS
        for partition in partitions
    }
    with admin_client(settings) as admin:
        first, end = (
            admin.list_partition_offsets(dict.fromkeys(places.values(), spec))
            for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
        )
    return {key: range(first[place].offset, end[place].offset) for key, place in places.items()}


def _topology(admin: KafkaAdminClient, settings: Settings) -> Topology:
    topics = admin.describe_topics([settings.names.topic(kind) for kind in INPUTS])
    counts = {topic["name"]: len(topic["partitions"]) for topic in topics}
    if missing := [name for name, count in counts.items() if not count]:
        raise ReputedError(
            f"Kafka at {settings.kafka} has no topic {min(missing)}. "
            "Start `reputed worker` or `reputed up` once, or check --namespace."
        )
    if len(set(counts.values())) > 1:
        found = ", ".join(f"{name} has {count}" for name, count in sorted(counts.items()))
        raise ReputedError(
            f"The input topics need equal numbers of partitions, but {found}. "
            "Add partitions to the smaller ones, or use another --namespace."
        )
    ids = {settings.names.kind(topic["name"]): str(topic.get("topic_id")) for topic in topics}
    return Topology(max(counts.values()), ids)


def _refuse_compaction(admin: KafkaAdminClient, topics: list[str]) -> None:
    if not topics:
        return
    resources = [ConfigResource(ConfigResourceType.TOPIC, topic) for topic in topics]
    for topic, configs in admin.describe_configs(resources, config_filter="all")["topic"].items():
        if "compact" in configs["cleanup.policy"]["value"]:
            raise ReputedError(
                f"{topic} is compacted, so Kafka would drop events that share a key. "
                "Set its cleanup.policy to delete."
            )
