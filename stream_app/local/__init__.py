"""This package runs a real Kafka and Redis on loopback, with no Docker and no system Java."""
