"""Detect manipulated ratings and real changes in a service, and weigh each rating to match."""
