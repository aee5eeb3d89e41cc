"""Find a service's records in all of its categories, and sum them up as one grade."""

from collections.abc import Mapping

from reputed.names import Names
from reputed.reads import NO_CATEGORY, Plan, Read
from reputed.results import Grade, Overall

# KEYS: the index. ARGV: the start and the end of a category's key, then each service. The reply has
# a list for each service, of its categories and records in turn. No UTF-8 has the byte 255.
_SCRIPT = r"""
local found = {}
for at = 3, #ARGV do
  local own, start = {}, #ARGV[at] .. ':' .. ARGV[at]
  local entries = redis.call('ZRANGEBYLEX', KEYS[1], '[' .. start, '(' .. start .. '\255')
  for _, entry in ipairs(entries) do
    local category = string.sub(entry, #start + 1)
    own[#own + 1] = category
    own[#own + 1] = redis.call('HGET', ARGV[1] .. category .. ARGV[2], ARGV[at])
  end
  found[at - 2] = own
end
return found
"""
_LISTED_CATEGORIES = 5


def index_entry(service: str, category: str = "") -> str:
    """With its length in front, no service's entries lie among another's."""
    return f"{len(service.encode())}:{service}{category}"


def overall(services: list[str], names: Names, is_cluster: bool) -> Plan[dict[str, Overall | None]]:
    """This takes one round trip, or two on a Cluster, where a script cannot read every category."""
    if is_cluster:
        replies = yield from _in_two_trips(services)
    else:
        around = names.key("\0", "grades").split("\0")
        (replies,) = yield [
            Read("EVAL", "services", [*around, *services], NO_CATEGORY, (_SCRIPT, 1))
        ]
    found = {}
    for service, reply in zip(services, replies, strict=True):
        pairs = zip(reply[::2], reply[1::2], strict=True)
        grades = {
            str(category): Grade.model_validate_json(record) for category, record in pairs if record
        }
        found[service] = sum_up(grades) if grades else None
    return found


def _in_two_trips(services: list[str]) -> Plan[list[list[str | None]]]:
    starts = [index_entry(service).encode() for service in services]
    ranges = ([b"[" + start, b"(" + start + b"\xff"] for start in starts)
    entries = yield [Read("ZRANGEBYLEX", "services", bounds, NO_CATEGORY) for bounds in ranges]
    reads = [
        [Read("HGET", "grades", [service], entry[len(index_entry(service)) :]) for entry in own]
        for service, own in zip(services, entries, strict=True)
    ]
    records = iter((yield [read for own in reads for read in own]))
    return [[item for read in own for item in (read.category, next(records))] for own in reads]


def sum_up(records: Mapping[str, Grade]) -> Overall:
    """Combine a service's records, given by category. With one, its grade is that one's."""
    grades = dict(sorted(records.items(), key=lambda item: (-item[1].ratings, item[0])))
    believed = {category: grade.ratings - grade.discounted for category, grade in grades.items()}
    weights = believed if any(believed.values()) else dict.fromkeys(grades, 1)
    total = sum(weights.values())
    points = sum(weight * grades[category].grade for category, weight in weights.items())
    # In whole numbers, with a half rounded down, since doubt never earns a better grade.
    average = (2 * points + total - 1) // (2 * total)
    capped = [(grade.at_most + 1, category) for category, grade in grades.items() if grade.at_most]
    highest, capped_in = min(capped, default=(average, ""))
    firm = sum(count for category, count in believed.items() if not grades[category].provisional)

    parts = [
        f"{grades[category].grade} in {category} ({count:,})"
        for category, count in list(believed.items())[:_LISTED_CATEGORIES]
    ]
    more = f", and {len(grades) - len(parts)} more" if len(grades) > len(parts) else ""
    summary = (
        f"Grade {min(average, highest)} of 5 overall. Weighted by their believed ratings, its "
        f"grades average {points / total:.2f}: {', '.join(parts)}{more}."
    )
    if highest < average:
        summary += f" It can be only one above its cap of {highest - 1} in {capped_in}."
    return Overall(
        grade=min(average, highest),
        provisional=2 * firm <= sum(believed.values()),
        ratings=sum(grade.ratings for grade in grades.values()),
        discounted=sum(grade.discounted for grade in grades.values()),
        capped_in=capped_in if highest < average else None,
        summary=summary,
        categories=grades,
    )
