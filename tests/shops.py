"""A seeded category of shops with ratings, review texts, transactions and an operator's labels."""

import numpy as np

from tests.events import rating

START = 1_700_000_000
PRAISE = ["lovely shop", "great quality", "works perfectly", "friendly seller", "很好 非常满意"]
BLAME = ["broken on arrival", "rude seller", "awful quality", "waste of money", "太差了 很失望"]
LATE = ["came weeks late", "delivery took forever", "slow shipping, late again"]


def deals(shop, count, trouble, random, first=0, **fields):
    """A share `trouble` of them end in a refund or a dispute."""
    chances = [1 - trouble, 0.7 * trouble, 0.3 * trouble]
    return [
        {
            "transaction_id": f"{shop}-{n}",
            "user_id": f"{shop}-buyer-{n % 45}",
            "service_id": shop,
            "outcome": str(random.choice(["completed", "refunded", "disputed"], p=chances)),
            "amount": round(float(random.lognormal(3, 0.5)), 2),
            "metrics": {"days to ship": int(random.integers(1, 6))},
            "time": START + 86_400 * n,
            **fields,
        }
        for n in range(first, first + count)
    ]


def reviews(shop, count, happy, random, late=0.1, **fields):
    events = []
    for n in range(count):
        is_happy = random.random() < happy
        words = [*random.choice(PRAISE if is_happy else BLAME, 2), f"order {random.integers(99)}"]
        text = ". ".join([*words, *random.choice(LATE, int(random.random() < late))])
        score = int(random.choice([4, 5] if is_happy else [1, 2]))
        aspects = {"packing": score}
        when = START + 86_400 * n
        events.append(
            rating(
                f"{shop}-buyer-{n}", shop, score, text=text, aspects=aspects, time=when, **fields
            )
        )
    return events


def shops(stars_tell_trouble, count=80, seed=0):
    """Ratings, transactions, and labels for half of the shops, which go by their trouble alone.
    Shop 0 has the least trouble."""
    random = np.random.default_rng(seed)
    ratings, transactions, labels = [], [], []
    for number, trouble in enumerate(np.linspace(0.0, 0.5, count)):
        shop = f"shop-{number}"
        happy = 1 - 1.6 * trouble if stars_tell_trouble else random.uniform(0.85, 0.95)
        ratings += reviews(shop, 30, happy, random)
        transactions += deals(shop, 60, trouble, random)
        if number % 2:
            grade = 5 - 5 * number // count
            labels.append({"type": "label", "service_id": shop, "grade": grade, "time": START})
    return ratings, transactions, labels
