"""Keep the state's identity and its scales, for every worker that uses it later."""

import hashlib
import json
import uuid

from pydantic import BaseModel, ValidationError

from reputed.errors import ReputedError
from stream_app.kafka.topics import Topology
from stream_app.scales import Scales
from stream_app.settings import Settings
from stream_app.storage.parts import holds
from stream_app.storage.store import Store, open_store

_SCALES = "scales.json"


class Identity(BaseModel):
    """This holds what the first worker on a set of topics settles for all the others."""

    id: str
    """Workers that read different ones do not share their state."""
    homes: int
    """The partitions that there were then. Categories keep their homes when more are added."""


def read_identity(settings: Settings, topology: Topology) -> Identity:
    store, name = open_store(settings), _name(topology.topic_ids)
    first = Identity(id=uuid.uuid4().hex, homes=topology.partitions)
    # The broker may have had no topic ids before. Format 2 spells that as "None".
    for unknown in (None, "None"):
        if (earlier := _name(dict.fromkeys(topology.topic_ids, unknown))) in store.listing():
            first = _read(store, earlier, Identity)
    store.create(name, first.model_dump_json().encode())
    if store.create(name, store.read(name)):
        raise ReputedError(
            f"{store} ignores conditional writes (If-None-Match), so workers could overwrite each "
            "other's checkpoints. Use a store that supports them, or a directory."
        )
    return _read(store, name, Identity)


def read_scales(settings: Settings) -> Scales | None:
    store = open_store(settings)
    return _read(store, _SCALES, Scales) if _SCALES in store.listing() else None


def keep(settings: Settings, topology: Topology, identity: Identity) -> None:
    """Write the identity and the scales, unless the state has them as they are."""
    store = open_store(settings)
    files: dict[str, BaseModel] = {_name(topology.topic_ids): identity}
    if (scales := Scales.given_in(settings)) != Scales():
        files[_SCALES] = scales
    for name, model in files.items():
        if not holds(store, name, content := model.model_dump_json().encode()):
            store.delete(name)
            store.create(name, content)


def _name(topic_ids: dict[str, str | None]) -> str:
    topics = json.dumps(topic_ids, sort_keys=True)
    return f"identity-{hashlib.sha256(topics.encode()).hexdigest()[:16]}.json"


def _read[Model: BaseModel](store: Store, name: str, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(store.read(name))
    except ValidationError:
        raise ReputedError(f"{name} in {store} is damaged. Restore it, or delete it.") from None
