"""What the first worker on a set of topics leaves in the state for all that follow."""

import hashlib
import json
import uuid

from pydantic import BaseModel, ValidationError

from reputed.errors import ReputedError
from stream_app.kafka.topics import Topology
from stream_app.settings import Settings
from stream_app.storage.store import open_store


class Identity(BaseModel):
    id: str
    """Workers that read different ones do not share their state."""
    homes: int
    """The partitions that there were then. Categories keep their homes when more are added."""


def read_identity(settings: Settings, topology: Topology) -> Identity:
    store, topics = open_store(settings), json.dumps(topology.topic_ids, sort_keys=True)
    name = f"identity-{hashlib.sha256(topics.encode()).hexdigest()[:16]}.json"
    first = Identity(id=uuid.uuid4().hex, homes=topology.partitions)
    store.create(name, first.model_dump_json().encode())
    if store.create(name, stored := store.read(name)):
        raise ReputedError(
            f"{store} ignores conditional writes (If-None-Match), so workers could overwrite each "
            "other's checkpoints. Use a store that supports them, or a directory."
        )
    try:
        return Identity.model_validate_json(stored)
    except ValidationError:
        raise ReputedError(f"{name} in {store} is damaged. Restore it, or delete it.") from None
