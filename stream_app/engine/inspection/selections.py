"""Select the stored events that belong to a service, to a user, or to a change of grade."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from reputed.errors import NotFoundError
from stream_app.codec.layouts import CATALOG, RATINGS, SENT, TRANSACTIONS, Layout
from stream_app.engine.state.ledger import Ledger
from workers.arrays import Flags, Ints

Selection = dict[Layout, Ints]
"""Some rows of each table."""


class Scope(NamedTuple):
    """A scope says whose part of the catalog is wanted."""

    category: int | None
    with_shared: bool
    """Whether to include what concerns every category, of which each partition has a copy."""


def services_named(ledger: Ledger, name: str, category: int | None) -> Ints:
    codes = np.array(ledger.categories if category is None else [category], np.int32)
    found = ledger.services.find(codes, pl.Series([name] * len(codes), dtype=pl.String))
    return found[found >= 0]


def with_merged(ledger: Ledger, services: Ints) -> Ints:
    """Add the services that count for these."""
    targets = ledger.merges.target(np.arange(len(ledger.services)))
    return np.union1d(services, np.flatnonzero(np.isin(targets, services)))


def the_service(ledger: Ledger, name: str, category: int | None) -> int:
    """Return the code under which its ratings count."""
    if not len(found := services_named(ledger, name, category)):
        raise NotFoundError(f"There is no service {name!r} in this category.")
    return int(ledger.merges.target(found)[0])


def users_named(ledger: Ledger, names: list[str]) -> Ints:
    """Return their codes in every category, unless they are erased."""
    count = len(ledger.category_names)
    spelled = pl.Series(names, dtype=pl.String).gather(np.repeat(np.arange(len(names)), count))
    found = ledger.users.find(np.tile(np.arange(count), len(names)), spelled)
    return found[(found >= 0) & ~ledger.erasures.covers(found)]


def rows_of_service(ledger: Ledger, layout: Layout, service: int) -> Ints:
    return ledger.rows_for(layout, np.arange(len(ledger.services)) == service)


def of_user(ledger: Ledger, user: str, scope: Scope) -> Selection:
    """Retractions are included, since they too are held on the user."""
    codes = users_named(ledger, [user])
    if scope.category is not None:
        codes = codes[np.isin(ledger.users.category[codes], [0, scope.category])]
    if not len(codes):
        return {}
    selection = {
        layout: np.flatnonzero(np.isin(table["user_id"], codes, kind="sort"))
        for layout, table in ledger.tables.items()
        if layout is not CATALOG
    }
    index = ledger.catalog_index
    is_theirs = np.isin(index["user"], codes)
    if (ratings := ledger.tables[RATINGS]).has("rating_id"):
        own_ids = ratings["rating_id"][selection[RATINGS]]
        is_theirs |= np.isin(index["rating"], own_ids[own_ids >= 0])
    return selection | {CATALOG: np.flatnonzero(is_theirs & _within(ledger, scope))}


def rulings(ledger: Ledger, types: Collection[str], scope: Scope, services: Ints | None) -> Ints:
    """Return the catalog's standing rows of these types, for these services if any are given."""
    index = ledger.catalog_index
    is_wanted = _within(ledger, scope)
    if scope.category is not None:
        is_wanted &= (index["category"] > 0) | index.has_type(["rule"])
    if services is not None:
        is_wanted &= _concerns(ledger, services)
    is_wanted[index.has_type(["resolution"])] = False
    if services is None and scope.category is None:
        is_wanted[list(ledger.resolutions.malformed)] = scope.with_shared
    for service, resolutions in ledger.resolutions.by_service.items():
        is_ours = scope.category in (None, ledger.services.category[service])
        if is_ours and (services is None or service in services):
            is_wanted[[resolution.row for resolution in resolutions]] = True
    is_wanted &= index.has_type(types) & (ledger.tables[CATALOG]["retracted"] == 0)
    return np.flatnonzero(is_wanted)


def behind(ledger: Ledger, service: int, since: int, until: int) -> Selection:
    """Select what was sent in a period and bears on a service's grade, retractions included."""
    named = with_merged(ledger, np.array([service]))
    selection = {
        layout: np.flatnonzero(np.isin(ledger.tables[layout]["service_id"], named, kind="sort"))
        for layout in (RATINGS, TRANSACTIONS)
    }
    index = ledger.catalog_index
    bears = _concerns(ledger, named) & ~index.has_type(["service"])
    categories = [0, ledger.services.category[service]]
    bears |= index.has_type(["rule"]) & np.isin(index["category"], categories)
    users = np.concatenate([ledger.tables[k]["user_id"][rows] for k, rows in selection.items()])
    on_users = np.flatnonzero(index.has_type(["moderation"]) & (index["category"] == 0))
    spellings = ledger.users.spelling(users[users >= 0])
    bears[on_users] = np.isin(ledger.users.spelling(index["user"][on_users]), spellings)
    bears[ledger.resolutions.rows_on(named)] = True
    selection[CATALOG] = np.flatnonzero(bears)
    return {
        layout: rows[(since < (sent := ledger.tables[layout][SENT][rows])) & (sent <= until)]
        for layout, rows in selection.items()
    }


def _within(ledger: Ledger, scope: Scope) -> Flags:
    category = ledger.catalog_index["category"]
    is_own = category > 0 if scope.category is None else category == scope.category
    within: Flags = is_own | ((category == 0) & scope.with_shared)
    return within


def _concerns(ledger: Ledger, services: Ints) -> Flags:
    """Say which rows of the catalog name one of these services, or one of their ratings."""
    index = ledger.catalog_index
    concerns = np.isin(index["service"], services) | np.isin(index["into"], services)
    rows = np.flatnonzero(index["rating"] >= 0)
    concerns[rows] = np.isin(rated_services(ledger, index["rating"][rows]), services)
    return concerns


def rated_services(ledger: Ledger, rating_ids: Ints) -> Ints:
    """Return the service of each rating, or -1."""
    ratings = ledger.tables[RATINGS]
    rows = ratings.rows_of(rating_ids)
    services = np.full(len(rows), -1, np.int32)
    services[rows >= 0] = ratings["service_id"][rows[rows >= 0]]
    return services
