"""Send some ratings, and show a page of shops with their grades. Start `reputed up` first."""

import os
import time

from reputed import Lookup, Producer, Rating

SHOPS = {"maple": [5, 5, 4], "willow": [3, 4, 3], "summit": [1, 2, 2]}

with Producer(os.environ.get("REPUTED_KAFKA", "127.0.0.1:9092")) as producer:
    for shop, scores in SHOPS.items():
        for user, score in enumerate(scores * 5):
            producer.send(Rating(category="shops", user_id=user, service_id=shop, score=score))

with Lookup(os.environ.get("REPUTED_REDIS", "redis://127.0.0.1:6379")) as lookup:
    while not all((page := lookup.grades(SHOPS, category="shops")).values()):
        time.sleep(0.2)
    for shop, grade in page.items():
        print(f"{shop}: grade {grade.grade}, score {grade.score:.1f} from {grade.ratings} ratings")
