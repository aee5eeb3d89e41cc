"""Apply catalog entries to a ledger: recount what they move, and mark what they outdate."""

from typing import TYPE_CHECKING

import numpy as np

from stream_app.codec.layouts import RATINGS, TRANSACTIONS, Layout
from stream_app.engine.catalog.moderation import ModerationChanges
from stream_app.engine.catalog.parser import Entry
from stream_app.engine.state.dirty import URGENT, Ruling
from workers.arrays import Ints

if TYPE_CHECKING:
    from stream_app.engine.state.ledger import Ledger


def follow_catalog(ledger: Ledger, entries: list[Entry]) -> None:
    labelled = np.array(ledger.labels.apply(entries), np.int32)
    ledger.mark_profiled(labelled)
    ledger.dirty.request_training(labelled)
    ledger.dirty.change(labelled)

    described = ledger.descriptions.apply(entries)
    ledger.dirty.change(np.array(described.categories, np.int32))
    ledger.dirty.mark_users(np.array(described.users, np.int32), URGENT)
    ledger.dirty.mark_descriptions(described.services)
    ledger.dirty.mark_attributes(described.attributes)

    if merges := [entry for entry in entries if entry.type == "merge_service"]:
        _merge(ledger, merges)
    if rules := ledger.rules.apply(entries):
        _follow_rules(ledger, rules)
    _rescore_now(ledger, ledger.resolutions.apply(entries), Ruling.VERDICT)
    _follow_rulings(ledger, ledger.moderation.apply(entries))


def _merge(ledger: Ledger, entries: list[Entry]) -> None:
    ledger.votes.allow_repeats()
    old = ledger.merges
    new = old.after(entries)
    moved = old.differences(new)
    moving = [
        (table, np.flatnonzero(np.isin(table["service_id"], moved)))
        for table in (ledger.tables[RATINGS], ledger.tables[TRANSACTIONS])
    ]
    for sign, merges in ((-1, old), (1, new)):
        ledger.merges = merges
        _rescore_now(ledger, moved, Ruling.MERGE)
        for table, rows in moving:
            ledger.count(table, rows, sign)
    _show_anew(ledger, [*moved.tolist(), *(entry.service for entry in entries)])


def _follow_rules(ledger: Ledger, entries: list[Entry]) -> None:
    def categories_of(some: list[Entry]) -> Ints:
        codes = np.unique([entry.category for entry in some])
        return np.array(ledger.categories, np.int64) if 0 in codes else codes.astype(np.int64)

    # A refresh lists who breaks each rule, but grades need not wait for that.
    ledger.dirty.request_refresh(categories_of(entries))
    in_force = categories_of([entry for entry in entries if "preview" not in entry.fields])
    _rescore_now(ledger, np.flatnonzero(np.isin(ledger.services.category, in_force)), Ruling.RULE)


def _rescore_now(ledger: Ledger, services: Ints, ruling: Ruling) -> None:
    ledger.dirty.rule(ledger.merges.target(services), ruling)


def _show_anew(ledger: Ledger, services: list[int]) -> None:
    """These services have been hidden, or are shown again."""
    ledger.dirty.mark_descriptions(services)
    ledger.dirty.outdate(ledger.services.category[services])
    # Their raters' lists may give these services as a reason.
    ratings = ledger.tables[RATINGS]
    codes = np.arange(len(ledger.services))
    is_changed = np.isin(codes, services) | np.isin(ledger.merges.target(codes), services)
    rows = ratings.standing_rows("service_id", is_changed, len(ratings))
    ledger.dirty.mark_users(ratings["user_id"][rows], URGENT)


def _follow_rulings(ledger: Ledger, changes: ModerationChanges) -> None:
    ratings = ledger.tables[RATINGS]
    if changes.hidden:
        _show_anew(ledger, changes.hidden)
    _rescore_now(ledger, np.array(changes.services, np.int32), Ruling.ON_RATING)
    if changes.ratings:
        rows = ratings.rows_of(np.array(changes.ratings, np.int32))
        rated = ratings["service_id"][rows[rows >= 0]]
        _rescore_now(ledger, rated[rated >= 0], Ruling.ON_RATING)
    if changes.spellings:
        _rescore_now(
            ledger,
            ratings["service_id"][_rows_by(ledger, RATINGS, changes.spellings)],
            Ruling.ON_ACCOUNT,
        )
        deals = _rows_by(ledger, TRANSACTIONS, changes.spellings)
        ledger.count(ledger.tables[TRANSACTIONS], deals, -1)
        ledger.uncounted = ledger.moderation.blocked_users
        ledger.count(ledger.tables[TRANSACTIONS], deals, 1)


def _rows_by(ledger: Ledger, layout: Layout, spellings: list[int]) -> Ints:
    users = ledger.tables[layout]["user_id"]
    rows = np.flatnonzero(users >= 0)
    return rows[np.isin(ledger.users.spelling(users[rows]), spellings)]
