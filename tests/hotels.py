"""A small category with two kinds of taste, described services and declared preferences."""

import json
import random

from tests.events import rating

NET = [
    {"attribute": "area", "prefer": ["beach", "centre"]},
    {"attribute": "price", "if": {"area": "beach"}, "prefer": ["high", "low"]},
    {"attribute": "price", "if": {"area": "centre"}, "prefer": ["low", "high"]},
]


def hotel(number):
    attributes = {"area": ("centre", "beach")[number % 2], "price": ("low", "high")[number % 4 > 1]}
    return {"type": "service", "service_id": f"h{number}", "attributes": attributes}


def events():
    """Even users stay at even hotels. Everyone dislikes h0 and h1."""
    chance = random.Random(0)
    ratings = [
        rating(f"u{user}", f"h{place}", 1 if place < 2 else chance.choice([4, 5]), time=time)
        for user in range(60)
        for place in chance.sample(range(user % 2, 40, 2), 8)
        for time in [1_700_000_000 + chance.randrange(30_000_000)]
    ]
    catalog = [
        *map(hotel, range(40)),
        {"type": "preference", "user_id": "ann", "cp_net": NET},
        {"type": "preference", "user_id": "bob", "ranking": ["h4", ["h5", "h6"], "h7"]},
        {"type": "preference", "user_id": "cat", "interests": ["Beach"]},
    ]
    return ratings, catalog


def files(directory, ratings, catalog):
    """The arguments of a file command."""
    for name, some in (("ratings", ratings), ("catalog", catalog)):
        (directory / f"{name}.jsonl").write_text("\n".join(map(json.dumps, some)))
    return [directory / "ratings.jsonl", "--catalog", directory / "catalog.jsonl", "--format=json"]


def reviewed(user):
    """Ratings with enough texts to lend examples, and among them the user's "secret words"."""
    ratings, _ = events()
    ratings = [r | {"text": ("awful dirty", "lovely stay")[r["score"] > 2]} for r in ratings]
    ratings += [rating(f"v{i}", f"h{i % 40}", 1, text="awful", verified=True) for i in range(200)]
    return [*ratings, rating(user, "h3", 1, text="lovely stay, secret words", verified=True)]
