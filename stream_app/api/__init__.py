"""The HTTP API and the dashboard. They keep no state: Kafka takes events and Redis answers."""
