"""A small honest marketplace in the default category, and attacks on it."""

import random

from tests.events import STAMP, rating

NOW = STAMP // 1000
DAY = 86_400
WORST, BEST = "shop-0", "shop-19"


def honest():
    chance = random.Random(0)
    return [
        rating(
            f"u{user}",
            f"shop-{place}",
            min(max(round(chance.gauss(2 + place / 8, 0.7)), 1), 5),
            time=NOW - chance.randrange(20, 300) * DAY - user,
            text=f"review {user}" if user % 2 else None,
        )
        for user in range(400)
        for place in chance.sample(range(20), 6)
    ]


def praise(count=122, name="new", days_ago=10, service=WORST):
    when = NOW - days_ago * DAY
    return [rating(f"{name}-{n}", service, 5, time=when + n, text="bought") for n in range(count)]


def complaints(count=45):
    """From regular raters, so that they are contested."""
    taken = {event["user_id"] for event in honest() if event["service_id"] == BEST}
    users = [f"u{n}" for n in range(400) if f"u{n}" not in taken][:count]
    return [rating(user, BEST, 1, time=NOW - 10 * DAY) for user in users]
