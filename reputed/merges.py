"""Follow the merges that the workers have published, and refuse any that would close a cycle."""

from collections.abc import Iterable

from reputed.errors import InvalidEventError
from reputed.events import MergeService
from reputed.reads import Plan, Read


def cycle_message(service: str, into: str) -> str:
    return (
        f"The merge of {service!r} into {into!r} is refused, because {into!r} counts for "
        f"{service!r} already and that would be a cycle. Retract one of the merges."
    )


def merged_into(service: str) -> Plan[str | None]:
    """Return the service that a merged one counts for, at the end of any chain."""
    chain = [service]
    while True:
        (into,) = yield [Read("HGET", "merges", [chain[-1]])]
        # While merges are being rewritten, Redis may show a cycle for a moment.
        if into is None or into in chain:
            return chain[-1] if len(chain) > 1 else None
        chain.append(into)


def refuse_cycles(merges: Iterable[MergeService]) -> Plan[None]:
    """Raise `InvalidEventError` if these merges, with the published ones, would make a cycle."""
    new = {(m.category, m.service_id): None if m.retracted else m.into for m in merges}
    known = dict(new)
    while wanted := [
        (c, into) for (c, _), into in known.items() if into and (c, into) not in known
    ]:
        found = yield [Read("HGET", "merges", [into], category) for category, into in wanted]
        known |= zip(wanted, found, strict=True)
    visited_from: dict[tuple[str, str], tuple[str, str]] = {}
    for start in new:
        category, service = at = start
        while (into := known[at]) and at not in visited_from:
            visited_from[at] = start
            service = at[1]
            at = category, into
        if into and visited_from[at] == start:
            raise InvalidEventError(cycle_message(service, at[1]))
