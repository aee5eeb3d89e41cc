"""This package serves the HTTP API and the dashboard.

It keeps no state: events go to Kafka, and results come from Redis.
"""
