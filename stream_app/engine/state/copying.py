"""Take snapshots of a ledger. This only copies, and must run on the thread that applies events."""

import numpy as np

from stream_app.codec.layouts import RATINGS, TRANSACTIONS
from stream_app.engine.catalog.labels import Labels
from stream_app.engine.state.coassociation import TrackedCounts
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.state.snapshot import ProfileSnapshot, Scope, Snapshot
from workers.arrays import Flags, Ints


def copy_ratings(ledger: Ledger, services: Flags, for_training: bool = False) -> Snapshot:
    """Copy the standing ratings of the marked services. Only training needs their texts."""
    table = ledger.tables[RATINGS]
    shown = _shown(ledger, services)
    counts = ledger.totals.ratings * shown
    total = int(counts.sum())
    rows = table.standing_rows("service_id", shown, total) if total < len(table) else None

    def copy(name: str) -> Ints:
        if rows is None:
            return np.array(table[name], copy=not ledger.is_final)
        return table[name][rows]

    user = copy("user_id")
    service = copy("service_id")
    verified = copy("verified")
    bought, bad_order = ledger.profile_counts.dealings(user, service)
    profiled = _profiled(ledger, services)
    scope = Scope(
        services=np.flatnonzero(services),
        touches=ledger.dirty.touches[services],
        service_ids=ledger.services.table(),
        category_ids=ledger.category_ids.table(),
    )
    return Snapshot(
        scope=scope,
        user_ids=ledger.users.table(),
        counts=counts,
        user=user,
        service=service,
        score=copy("score"),
        time=copy("time"),
        verified=(verified > 0) | ((verified < 0) & bought),
        bad_order=bad_order,
        ruling=ledger.moderation.of(user, service),
        profiled=profiled,
        aspects=copy("aspects") if profiled and table.has("aspects") else None,
        text=copy("text") if profiled and for_training and table.has("text") else None,
    )


def copy_profiles(ledger: Ledger, snapshot: Snapshot, for_training: bool) -> ProfileSnapshot:
    """Copy what goes with a snapshot that was just taken. Only training needs the labels."""
    services = np.zeros(len(ledger.services), np.bool_)
    services[snapshot.scope.services] = True
    wanted = _shown(ledger, services) & ledger.totals.profiled[ledger.services.category]
    strings = ledger.tables[RATINGS].texts
    return ProfileSnapshot(
        counts=ledger.profile_counts.snapshot(ledger.tables[TRANSACTIONS], wanted),
        labels=ledger.labels.copy(snapshot.profiled) if for_training else Labels(),
        aspects=strings["aspects"].copy(),
        texts=strings["text"].copy(),
    )


def copy_coassociation(ledger: Ledger, snapshot: Snapshot) -> dict[int, TrackedCounts]:
    """Copy the counts among the most-rated services of a snapshot of whole categories."""
    counts = ledger.coassociation
    ratings = ledger.tables[RATINGS]
    counts.track_most_rated(ratings, ledger.services, snapshot.scope.services, snapshot.counts)
    rated = np.flatnonzero(snapshot.counts)
    return counts.snapshot(rated, ledger.services.category[rated])


def _shown(ledger: Ledger, services: Flags) -> Flags:
    shown = services.copy()
    shown[list(ledger.moderation.removed)] = False
    return shown


def _profiled(ledger: Ledger, services: Flags) -> set[int]:
    if ledger.settings.method != "consensus":
        return set()
    categories = ledger.services.category[services]
    return set(np.unique(categories[ledger.totals.profiled[categories]]).tolist())
