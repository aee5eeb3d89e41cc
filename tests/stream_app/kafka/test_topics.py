import contextlib

import confluent_kafka as kafka

from stream_app.kafka.topics import extents


def test_a_partition_still_counts_as_read_when_a_worker_starts_it_again_from_zero(deployment):
    """Or the next owner would fill an emptied Redis with older results than it had shown."""
    deployment.create_topics()
    settings = deployment.settings
    config = {"bootstrap.servers": settings.kafka, "group.id": settings.namespace}
    with contextlib.closing(kafka.Consumer(config)) as consumer:
        place = kafka.TopicPartition(settings.names.topic("ratings"), 0, 0)
        consumer.commit(offsets=[place], asynchronous=False)
    found = extents(settings, [0, 1])
    assert [place for place, extent in found.items() if extent.was_read] == [("ratings", 0)]
