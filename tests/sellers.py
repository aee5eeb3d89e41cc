"""A seeded category of sellers with verified ratings and few bad orders. Seller 0 is the best."""

import itertools

import numpy as np

from tests.events import rating

TODAY = 1_700_000_000
DAY = 86_400
TOP = "seller-0"
_numbers = itertools.count()


def orders(seller, count, outcome="completed", ago=0, buyers=None, **fields):
    """Each has a new buyer, unless they take turns among `buyers`."""
    numbers = list(itertools.islice(_numbers, count))
    return [
        {
            "transaction_id": f"order-{number}",
            "user_id": buyers[turn % len(buyers)] if buyers else f"buyer-{number}",
            "service_id": seller,
            "outcome": outcome,
            "time": TODAY - ago * DAY,
            **fields,
        }
        for turn, number in enumerate(numbers)
    ]


def sellers(count=20, **fields):
    """Ratings and orders. Each seller has 40 ratings, and 100 orders of which one was refunded."""
    random = np.random.default_rng(0)
    ratings, sales = [], []
    for number, happy in enumerate([1, *np.linspace(0.9, 0.3, count - 1)]):
        seller = f"seller-{number}"
        for turn in range(40):
            score = 5 if random.random() < happy else int(random.integers(1, 5))
            when = {"time": TODAY - turn * DAY, "verified": True}
            ratings.append(rating(f"{seller}-rater-{turn}", seller, score, **when, **fields))
        sales += orders(seller, 99, ago=10, **fields) + orders(seller, 1, "refunded", 10, **fields)
    return ratings, sales


def rule(name="late", measure="metrics.late", at_most=2, **fields):
    limit = {} if "below" in fields else {"above": 0.05}
    return {"type": "rule", "name": name, "measure": measure, "at_most": at_most, **limit, **fields}


def merge(service, into, **fields):
    return {"type": "merge_service", "service_id": service, "into": into, **fields}
