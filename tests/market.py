"""A small marketplace with every kind of result, and an attack on a service named in markup."""

import random
import time

MARKUP = '<img src=x onerror="document.title=1"> & a/b?c#d'
_TEXTS = ["awful, broken and late <b>!</b>", "poor", "fine", "good and quick", "great, lovely"]


def market(target=MARKUP):
    chance, now = random.Random(0), int(time.time())
    services = [target, *(f"shop-{number}" for number in range(1, 20))]
    ratings, deals = [], []
    for user in range(400):
        for place in chance.sample(range(20), 6):
            score = min(max(round(chance.gauss(2 + place / 8, 0.7)), 1), 5)
            when = now - chance.randrange(2, 300) * 86_400
            pair = {"user_id": f"u{user}", "service_id": services[place], "time": when}
            ratings.append(pair | {"score": score, "text": f"{_TEXTS[score - 1]} {user}"})
            outcome = "refunded" if score == 1 else "completed"
            deals.append(pair | {"transaction_id": len(deals), "outcome": outcome, "amount": 20})
    ratings += [{"user_id": f"new-{n}", "service_id": target, "score": 5} for n in range(80)]
    catalog = [
        {"type": "service", "service_id": "shop-7", "name": "<script>Café</script> Élan"},
        {"type": "preference", "user_id": "u1", "ranking": ["shop-2", "shop-3"]},
    ]
    kinds = {"transactions": deals, "ratings": ratings, "catalog": catalog}
    return {kind: [e | {"category": "shops"} for e in events] for kind, events in kinds.items()}
