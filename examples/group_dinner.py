"""With asyncio: three friends rank restaurants, and get one order. Start `reputed up` first."""

import asyncio
import os

from reputed import AsyncLookup, AsyncProducer, NotFoundError, Preference, Service

RANKINGS = {
    "ann": ["thai", "pizza", "grill"],
    "bob": ["grill", "thai", "pizza"],
    "cat": ["pizza", "thai", "grill"],
}


async def main():
    async with AsyncProducer(os.environ.get("REPUTED_KAFKA", "127.0.0.1:9092")) as producer:
        await producer.send(
            *(Service(category="dinner", service_id=place) for place in RANKINGS["ann"]),
            *(Preference(category="dinner", user_id=u, ranking=r) for u, r in RANKINGS.items()),
        )
    async with AsyncLookup(os.environ.get("REPUTED_REDIS", "redis://127.0.0.1:6379")) as lookup:
        while True:
            try:
                return print((await lookup.choose(RANKINGS, category="dinner")).order)
            except NotFoundError:  # The events are still on their way.
                await asyncio.sleep(0.2)


asyncio.run(main())
