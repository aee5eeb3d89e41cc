import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from reputed import (
    AsyncProducer,
    DeliveryError,
    InvalidEventError,
    Producer,
    Rating,
    UnavailableError,
)
from stream_app.local.servers import free_port


class OwnRating(Rating):
    pass


def plainly(address, namespace, events):
    with Producer(address, namespace=namespace, timeout=2) as producer:
        producer.send(*events)


def with_asyncio(address, namespace, events):
    async def send():
        async with AsyncProducer(address, namespace=namespace, timeout=2) as producer:
            await producer.send(*events)

    asyncio.run(send())


@pytest.mark.parametrize("send", [plainly, with_asyncio])
def test_events_go_home_and_failures_are_reported(deployment, send):
    where = deployment.settings.kafka, deployment.names.namespace
    deployment.create_topics()
    rating = OwnRating(category="shops", user_id=1, service_id="s", score=4)
    with pytest.raises(InvalidEventError, match="score"):
        send(*where, [rating, {"user_id": 1, "service_id": 2}])
    send(*where, [rating])
    deployment.produce(
        [b'"marker"'], producer=deployment.producer(partitioner="murmur2"), key="shops"
    )
    home = next(found for n in range(3) if (found := deployment.read("ratings", n)))
    assert home[1:] == ["marker"]
    assert Rating(**home[0]).time

    with pytest.raises(UnavailableError, match="Cannot send"):
        send(f"127.0.0.1:{free_port()}", where[1], [rating])
    deployment.configure("ratings", max_message_bytes=100)
    with pytest.raises(DeliveryError) as failure:
        [send(*where, [rating]) for _ in range(20)]
    assert [event.user_id for event in failure.value.events if event.time] == ["1"]

    with Producer(where[0], namespace=where[1]) as shared, ThreadPoolExecutor(1) as other:
        other.submit(shared.send, rating).result()
        shared.flush()
        assert isinstance(other.submit(shared.flush).exception(), DeliveryError)
