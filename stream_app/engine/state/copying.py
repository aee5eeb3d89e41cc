"""Take snapshots of a ledger. This only copies, and must run on the thread that applies events."""

from typing import Any

import numpy as np
import polars as pl

from reputed.times import DAY
from stream_app.codec.layouts import OFFSET, RATINGS, SENT, TRANSACTIONS
from stream_app.engine.catalog.labels import Labels
from stream_app.engine.catalog.rules import MOST_RULES
from stream_app.engine.state.coassociation import TrackedCounts
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.state.profile_counts import is_excused
from stream_app.engine.state.snapshot import CaseVerdict, ProfileSnapshot, Scope, Snapshot
from stream_app.engine.tables.columns import group_rows
from workers.arrays import Flags, Ints
from workers.grading.defects import LEAST_BUYERS
from workers.ratings import BLOCKED, TRUSTED


def copy_ratings(ledger: Ledger, services: Flags, for_training: bool = False) -> Snapshot:
    """Copy the standing ratings of the marked services. Only training needs their texts."""
    table = ledger.tables[RATINGS]
    shown = _shown(ledger, services)
    counts = ledger.totals.ratings * shown
    total = int(counts.sum())
    rows = ledger.rows_for(RATINGS, shown, total) if total < len(table) else None
    return _copy(ledger, services, rows, counts, for_training)


def copy_rows(ledger: Ledger, rows: Ints) -> Snapshot:
    """Copy just these standing ratings, in this order."""
    services = ledger.merges.target(ledger.tables[RATINGS]["service_id"][rows])
    counts = np.bincount(services, minlength=len(ledger.services))
    return _copy(ledger, counts > 0, rows, counts, for_training=False)


def _copy(
    ledger: Ledger, services: Flags, rows: Ints | None, counts: Ints, for_training: bool
) -> Snapshot:
    """With no `rows`, copy the whole table."""
    table = ledger.tables[RATINGS]

    def copy(name: str) -> Ints:
        if rows is None:
            return np.array(table[name], copy=not ledger.is_final)
        return table[name][rows]

    user = named_user = copy("user_id")
    named_service = copy("service_id")
    service = ledger.merges.target(named_service)
    rating_ids = copy("rating_id") if table.has("rating_id") else None
    if rating_ids is not None and table.has("transaction_id"):
        user = _with_buyers(ledger, user, service, copy("transaction_id"))
    verified = copy("verified")
    bought, bad_order = ledger.profile_counts.dealings(user, service)
    profiled, with_rules = _profiled(ledger, services)
    may_repeat = ledger.votes.may_repeat
    scope = Scope(
        services=np.flatnonzero(services),
        touches=ledger.dirty.touches[services],
        service_ids=ledger.services.table(),
        category_ids=ledger.category_ids.table(),
    )
    both_services = [service, named_service] if ledger.merges.into else [service]
    ruling = ledger.moderation.of(user, both_services, rating_ids)
    if user is not named_user:
        on_guest = ledger.moderation.of(named_user, both_services, rating_ids)
        ruling = np.where(on_guest != 0, on_guest, ruling)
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
        ruling=ruling,
        verdicts=_verdicts(ledger, counts, service, rows),
        profiled=profiled,
        aspects=copy("aspects") if profiled and table.has("aspects") else None,
        text=copy("text") if profiled and for_training and table.has("text") else None,
        may_repeat=may_repeat,
        sending=(copy(SENT), copy(OFFSET)) if profiled and may_repeat else None,
        with_rules=with_rules,
    )


def _verdicts(ledger: Ledger, counts: Ints, service: Ints, rows: Ints | None) -> list[CaseVerdict]:
    """A resolution follows its service into any that it is merged into."""
    by_service = ledger.resolutions.by_service
    named = np.fromiter(by_service, np.int64)
    targets = ledger.merges.target(named)
    is_wanted = counts[targets] > 0
    if not is_wanted.any():
        return []
    places = group_rows(service, np.isin(service, targets[is_wanted]))
    verdicts = []
    for code, target in zip(named[is_wanted].tolist(), targets[is_wanted].tolist(), strict=True):
        own = places[target]
        for one in by_service[code]:
            covered = None
            if one.keys is not None:
                keys = ledger.rating_keys.of(own if rows is None else rows[own])
                covered = own[np.isin(keys, one.keys)]
            verdicts.append(
                CaseVerdict(target, one.alert, one.verdict, int(one.version[0]), covered)
            )
    return sorted(verdicts, key=lambda verdict: (verdict.time, verdict.alert))


def _with_buyers(ledger: Ledger, users: Ints, services: Ints, order_ids: Ints) -> Ints:
    """Make one rater of the guests who rate one order: its buyer if known, or else the first."""
    orders = ledger.tables[TRANSACTIONS]
    guests = np.flatnonzero(ledger.guests.flags[users] & (order_ids >= 0))
    users = users.copy()
    rated = pl.DataFrame({"order": order_ids[guests], "service": services[guests]})
    is_shared = rated.is_duplicated()
    sharing = guests[is_shared.to_numpy()]
    first = pl.col("user").sort_by("name").first().over("order", "service")
    named = rated.filter(is_shared).with_columns(
        user=users[sharing], name=ledger.users.names(users[sharing])
    )
    users[sharing] = named.select(first).to_series().to_numpy()

    rows = orders.rows_of(order_ids[guests])
    is_known = rows >= 0
    is_known[is_known] = orders["retracted"][rows[is_known]] == 0
    guests = guests[is_known]
    rows = rows[is_known]
    matches = ledger.merges.target(orders["service_id"][rows]) == services[guests]
    users[guests[matches]] = orders["user_id"][rows[matches]]
    return users


def copy_profiles(
    ledger: Ledger, snapshot: Snapshot, for_training: bool, is_whole: bool = True
) -> ProfileSnapshot:
    """Copy what goes with a snapshot that was just taken. Only training needs the labels.

    Unless it `is_whole` categories, orders are copied only for the services that they may cap.
    """
    services = np.zeros(len(ledger.services), np.bool_)
    services[snapshot.scope.services] = True
    category = ledger.services.category
    wanted = _shown(ledger, services) & np.isin(category, list(snapshot.profiled))
    table = ledger.tables[TRANSACTIONS]
    rows = ledger.rows_for(TRANSACTIONS, wanted)
    sold_by = ledger.merges.target(table["service_id"][rows])
    counts = ledger.profile_counts.snapshot(wanted, sold_by, table["time"][rows])
    if not is_whole:
        may_be_capped = ledger.profile_counts.defects >= LEAST_BUYERS
        may_be_capped |= np.isin(category, list(snapshot.with_rules))
        rows = rows[may_be_capped[sold_by]]
    rules = {code: ledger.rules.of(code)[:MOST_RULES] for code in snapshot.with_rules}
    strings = ledger.tables[RATINGS].texts
    return ProfileSnapshot(
        counts=counts,
        labels=ledger.labels.copy(snapshot.profiled) if for_training else Labels(),
        aspects=strings["aspects"].copy(),
        texts=strings["text"].copy(),
        orders=copy_orders(ledger, rows, with_measures=bool(rules)),
        rules=rules,
    )


def copy_orders(ledger: Ledger, rows: Ints, with_measures: bool = False) -> pl.DataFrame:
    """Copy the orders among some standing rows that can be held against their sellers.

    The columns are `service`, `user`, `day`, `outcome`, the buyer's `good` and `bad` orders in the
    whole category, whether the buyer is `trusted`, and `with_measures` its `amount` and `metrics`.
    """
    table = ledger.tables[TRANSACTIONS]
    ruling = ledger.moderation.on_users(table["user_id"][rows])
    counts = (ruling != BLOCKED) & ~is_excused(table, rows)
    rows = rows[counts]
    users = table["user_id"][rows]
    good, bad = ledger.profile_counts.records(users)
    columns: dict[str, Any] = {
        "service": ledger.merges.target(table["service_id"][rows]),
        "user": users,
        "day": (table["time"][rows] // DAY).astype(np.int32),
        "outcome": table["outcome"][rows],
        "good": good,
        "bad": bad,
        "trusted": ruling[counts] == TRUSTED,
    }
    if with_measures:
        columns["amount"] = table["amount"][rows]
        columns["metrics"] = table.texts["metrics"].get(table["metrics"][rows])
    return pl.DataFrame(columns)


def copy_coassociation(ledger: Ledger, snapshot: Snapshot) -> dict[int, TrackedCounts]:
    """Copy the counts among the most-rated services of a snapshot of whole categories."""
    counts = ledger.coassociation
    counts.track_most_rated(ledger.votes, ledger.services, snapshot.scope.services, snapshot.counts)
    rated = np.flatnonzero(snapshot.counts)
    return counts.snapshot(rated, ledger.services.category[rated])


def _shown(ledger: Ledger, services: Flags) -> Flags:
    shown = services.copy()
    shown[list(ledger.moderation.removed)] = False
    return shown


def _profiled(ledger: Ledger, services: Flags) -> tuple[set[int], set[int]]:
    """Return the categories whose grades take in more than ratings, and those that have rules."""
    if ledger.settings.method != "consensus":
        return set(), set()
    categories = np.unique(ledger.services.category[services])
    with_rules = {code for code in categories.tolist() if ledger.rules.of(code)}
    return with_rules.union(categories[ledger.totals.profiled[categories]].tolist()), with_rules
