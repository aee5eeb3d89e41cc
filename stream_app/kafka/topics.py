"""Create and check the topics."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kafka import IsolationLevel, KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec
from kafka.errors import KafkaError, TopicAlreadyExistsError

from reputed.errors import ReputedError, UnavailableError
from reputed.names import INPUTS, OUTPUTS
from stream_app.settings import Settings

_CONNECT_MILLISECONDS = 8_000
_REQUEST_MILLISECONDS = 20_000
NEW_NAMESPACE = (
    "Save what the checkpoints hold with `reputed export`, and send it to another --namespace "
    "with any events since."
)


@dataclass(frozen=True)
class Topology:
    partitions: int
    """In a worker, those that are homes to categories. Any added later only forward."""
    topic_ids: dict[str, str]
    """By kind of input. A topic that is deleted and made again has a new id."""


class Extent(NamedTuple):
    """What Kafka still has of a partition, up to its first open transaction."""

    first: int
    end: int
    was_read: bool
    """Whether any worker has ever read from it."""


@contextlib.contextmanager
def admin_client(settings: Settings) -> Iterator[KafkaAdminClient]:
    try:
        admin = KafkaAdminClient(
            **settings.kafka_options,
            bootstrap_timeout_ms=_CONNECT_MILLISECONDS,
            request_timeout_ms=_REQUEST_MILLISECONDS,
        )
    except KafkaError as error:
        raise UnavailableError(
            f"Cannot reach Kafka at {settings.kafka} ({str(error)[:200]}). Check --kafka and any "
            "TLS or SASL settings, or start one with `reputed up`."
        ) from None
    try:
        yield admin
    except KafkaError as error:
        raise UnavailableError(f"Kafka at {settings.kafka} failed: {error}") from None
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


def check_unchanged(settings: Settings, topology: Topology) -> None:
    with admin_client(settings) as admin:
        if _topology(admin, settings).topic_ids != topology.topic_ids:
            raise ReputedError(f"An input topic was deleted and made again. {NEW_NAMESPACE}")
        _refuse_compaction(admin, [settings.names.topic(kind) for kind in INPUTS])


def extents(settings: Settings, partitions: list[int]) -> dict[tuple[str, int], Extent]:
    """By kind of input and partition."""
    places = {
        (kind, partition): TopicPartition(settings.names.topic(kind), partition)
        for kind in INPUTS
        for partition in partitions
    }
    with admin_client(settings) as admin:
        first, end = (
            admin.list_partition_offsets(
                dict.fromkeys(places.values(), spec), IsolationLevel.READ_COMMITTED
            )
            for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
        )
        group = admin.list_group_offsets(settings.namespace)[settings.namespace]
    read = {place for place, committed in group.items() if committed.offset > 0}
    return {key: Extent(first[p].offset, end[p].offset, p in read) for key, p in places.items()}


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
            "Add partitions to the smaller ones."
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
