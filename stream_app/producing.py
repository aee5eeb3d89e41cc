"""This module builds the library's producer from a command's settings."""

from reputed.producer import Producer
from stream_app.settings import Settings


def open_producer(settings: Settings) -> Producer:
    return Producer(settings.kafka, namespace=settings.namespace, security=settings.kafka_security)
