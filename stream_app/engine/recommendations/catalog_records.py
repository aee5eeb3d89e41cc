"""Write services and attributes as a group choice reads them. None means that there is none."""

from pydantic_core import to_json

from stream_app.engine.state.ledger import Ledger


def service_record(ledger: Ledger, service: int) -> str | None:
    described = ledger.descriptions.of(int(ledger.services.category[service]))
    is_hidden = service in ledger.moderation.removed or service in ledger.merges.into
    if service not in described.offers or is_hidden:
        return None
    record = {"name": described.names[service], "attributes": described.offers[service]}
    return to_json(record).decode()


def attribute_record(ledger: Ledger, category: int, attribute: str) -> str | None:
    values = ledger.descriptions.of(category).values.get(attribute)
    return to_json(sorted(values)).decode() if values else None
