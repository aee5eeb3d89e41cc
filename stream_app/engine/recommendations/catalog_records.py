"""Services and attributes as a group choice reads them. None means that there is no such thing."""

from pydantic_core import to_json

from stream_app.engine.state.ledger import Ledger


def service_record(ledger: Ledger, service: int) -> str | None:
    shop = ledger.listings.shops.get(int(ledger.services.category[service]))
    if not shop or service not in shop.offers or service in ledger.removed:
        return None
    return to_json({"name": shop.names[service], "attributes": shop.offers[service]}).decode()


def attribute_record(ledger: Ledger, category: int, attribute: str) -> str | None:
    shop = ledger.listings.shops.get(category)
    values = shop.values.get(attribute) if shop else None
    return to_json(sorted(values)).decode() if values else None
