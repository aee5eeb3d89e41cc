"""Give a starting worker the scales that its data was graded on, where it is given none."""

import json
import logging
from collections import Counter

from reputed.errors import ReputedError
from reputed.lookup import Lookup
from stream_app.codec.layouts import RATINGS
from stream_app.engine.state.ledger import Ledger
from stream_app.kafka.topics import Topology
from stream_app.scales import Scales
from stream_app.settings import Settings, parse_scale
from stream_app.storage.identity import read_scales

log = logging.getLogger(__name__)


def with_stored_scales(settings: Settings, topology: Topology, lookup: Lookup) -> Settings:
    stored = read_scales(settings) or _shown_in_redis(settings, topology, lookup)
    settings = stored.fill_in(settings)
    if stored.scale and stored.scale != settings.scale:
        log.warning("Changing the scale from %s to %s, as told", stored.scale, settings.scale)
    for category, scale in stored.scales.items():
        if (new := settings.scales[category]) != scale:
            log.warning("Changing the scale of %r from %s to %s, as told", category, scale, new)
    log.info("The scale is %s; %d categories have their own", settings.scale, len(settings.scales))
    return settings


def refuse_scores_off_the_scale(ledger: Ledger, settings: Settings) -> None:
    """Where no scale is given or remembered, the default must at least fit the stored scores."""
    ratings = ledger.tables[RATINGS]
    low, high = settings.scale
    if ratings.has("score"):
        services = ratings["service_id"][(ratings["score"] < low) | (ratings["score"] > high)]
        names = {ledger.category_names[code] for code in set(ledger.services.category[services])}
        if misfits := names - settings.scales.keys():
            raise ReputedError(
                f"The category {min(misfits)!r} has stored scores outside {settings.scale}. "
                "Start once with its --scale, and the workers will remember it."
            )


def _shown_in_redis(settings: Settings, topology: Topology, lookup: Lookup) -> Scales:
    """Use this when the state holds no scales. The commonest is taken for all categories'."""
    categories = list(lookup.redis.sscan_iter(settings.names.categories, count=1_000))
    pipeline = lookup.redis.pipeline(transaction=False)
    for category in categories:
        pipeline.hmget(settings.names.key(category, "meta"), ["scale", "topics"])
    shown = {
        category: parse_scale(scale)
        for category, (scale, topics) in sorted(zip(categories, pipeline.execute(), strict=True))
        if topics
        and topology.may_be(Topology(*json.loads(topics)))
        and category not in settings.scales
    }
    if not shown:
        return Scales()
    [(usual, _)] = Counter(shown.values()).most_common(1)
    return Scales(scale=usual, scales={name: own for name, own in shown.items() if own != usual})
