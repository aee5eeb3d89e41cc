"""This module creates the topics, checks their settings, and reads their offsets."""

import contextlib
import logging
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from kafka import IsolationLevel, KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec
from kafka.errors import (
    InvalidReplicationFactorError,
    KafkaError,
    TopicAlreadyExistsError,
)
from pydantic import ValidationError

from reputed.errors import ReputedError, UnavailableError
from reputed.names import INPUTS, OUTPUTS
from stream_app.scales import Scales
from stream_app.settings import Settings

_CONNECT_MILLISECONDS = 8_000
_REQUEST_MILLISECONDS = 20_000
# Kafka's default for offset.metadata.max.bytes.
_NOTE_BYTES = 4096
NEW_NAMESPACE = (
    "Save what the checkpoints hold with `reputed export DIR`, start a worker with another "
    "--namespace, and `reputed send` it each file, with its --topic, and any events since."
)
# Retention goes by a record's timestamp. With the producer's, history would be deleted at once.
_STAMPING = {"message.timestamp.type": "LogAppendTime"}
# What checkpoints of format 2 and some brokers have in place of a topic's id.
_NO_IDS = (None, "None", str(uuid.UUID(int=0)))

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Topology:
    """A topology identifies the input topics, and says how many partitions they have."""

    partitions: int
    """In a worker, those that are homes to categories. Any added later only forward."""
    topic_ids: dict[str, str | None]
    """By kind of input. A topic that is deleted and made again has a new id, if it has any."""

    def may_be(self, other: Topology) -> bool:
        """Whether no id tells the two sets of topics apart."""
        pairs = ((ours, other.topic_ids.get(kind)) for kind, ours in self.topic_ids.items())
        return all(ours == theirs or {ours, theirs}.intersection(_NO_IDS) for ours, theirs in pairs)


class Extent(NamedTuple):
    """An extent is the range of offsets that a partition has, up to its first open transaction."""

    first: int
    end: int
    was_read: bool
    """Whether any worker may ever have read from it."""


Extents = dict[tuple[str, int], Extent]
"""By kind of input and partition number."""


@contextlib.contextmanager
def admin_client(settings: Settings) -> Iterator[KafkaAdminClient]:
    options = settings.kafka_options()
    if tokens := options.get("sasl_oauth_token_provider"):
        # The client would retry, and then not say why it failed.
        tokens.token()
    try:
        admin = KafkaAdminClient(
            **options,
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
        for kind in (*INPUTS, *OUTPUTS):
            if names.topic(kind) not in existing:
                _create(admin, settings, kind, partitions)
        admin.wait_for_topics([names.topic(kind) for kind in (*INPUTS, *OUTPUTS)])
        if unsafe := _secure(admin, settings):
            log.warning(
                "Kafka does not let us read or change the settings of %s. They must have "
                "cleanup.policy=delete and message.timestamp.type=LogAppendTime",
                ", ".join(unsafe),
            )
        return _topology(admin, settings)


def _create(admin: KafkaAdminClient, settings: Settings, kind: str, partitions: int) -> None:
    # Trying is simpler than counting the brokers, which kafka-python cannot do on Kafka 3.6.
    choices = [settings.replication] if settings.replication else [3, 2, 1]
    for replicas in choices:
        configs = {
            "cleanup.policy": "delete",
            "retention.ms": str(settings.retention_days * 86_400_000),
            "min.insync.replicas": str(max(1, min(2, replicas - 1))),
        }
        topic = {"num_partitions": 1, "replication_factor": replicas, "configs": configs}
        if kind in INPUTS:
            topic |= {"num_partitions": partitions, "configs": configs | _STAMPING}
        try:
            # Another worker may be creating it at this moment.
            with contextlib.suppress(TopicAlreadyExistsError):
                admin.create_topics({settings.names.topic(kind): topic})
            return
        except InvalidReplicationFactorError:
            if replicas == choices[-1]:
                raise


def read_topology(settings: Settings) -> Topology:
    with admin_client(settings) as admin:
        return _topology(admin, settings)


def check_unchanged(settings: Settings, topology: Topology) -> None:
    with admin_client(settings) as admin:
        if not _topology(admin, settings).may_be(topology):
            raise ReputedError(f"An input topic was deleted and made again. {NEW_NAMESPACE}")
        _secure(admin, settings)


def scales_note(settings: Settings) -> str:
    """Return the note that workers commit with their offsets, to tell senders their scales."""
    note = Scales(scale=settings.scale, scales=settings.scales).model_dump_json()
    return note if len(note.encode()) <= _NOTE_BYTES else ""


def workers_scales(settings: Settings) -> Scales | None:
    """Read the scales from the workers' note. Return None if there is none to be had."""
    with admin_client(settings) as admin, contextlib.suppress(KafkaError):
        for _, committed in sorted(_group_offsets(admin, settings).items()):
            with contextlib.suppress(ValidationError):
                return Scales.model_validate_json(committed.metadata or "")
    return None


def extents(settings: Settings, partitions: list[int]) -> Extents:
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
        group = _group_offsets(admin, settings)
    # An offset of 0 counts, since a worker that has lost its checkpoints commits that again.
    read = {place for place, committed in group.items() if committed.offset >= 0}
    return {key: Extent(first[p].offset, end[p].offset, p in read) for key, p in places.items()}


def _group_offsets(admin: KafkaAdminClient, settings: Settings) -> dict[Any, Any]:
    return dict(admin.list_group_offsets(settings.namespace)[settings.namespace])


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
    known = {kind: None if name in _NO_IDS else name for kind, name in ids.items()}
    return Topology(max(counts.values()), known)


def _secure(admin: KafkaAdminClient, settings: Settings) -> list[str]:
    """Refuse compacted input topics, and have the broker stamp their records.

    Return the topics whose settings the ACLs keep us from reading or changing.
    """
    topics = [settings.names.topic(kind) for kind in INPUTS]
    resources = [ConfigResource(ConfigResourceType.TOPIC, topic) for topic in topics]
    described = admin.describe_configs(resources, config_filter="all")["topic"]
    unsafe = []
    for topic in topics:
        configs = {name: config["value"] for name, config in described[topic].items()}
        if "compact" in configs.get("cleanup.policy", ""):
            raise ReputedError(
                f"{topic} is compacted, so Kafka would drop events that share a key. "
                "Set its cleanup.policy to delete."
            )
        if not configs:
            unsafe.append(topic)
        elif not _STAMPING.items() <= configs.items():
            change = ConfigResource(ConfigResourceType.TOPIC, topic, _STAMPING)
            if admin.alter_configs([change], raise_on_unknown=False)["topic"][topic] == "OK":
                log.info("Set message.timestamp.type=LogAppendTime on %s", topic)
            else:
                unsafe.append(topic)
    return unsafe
