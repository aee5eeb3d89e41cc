"""This package is the service: its workers, its API, its commands and its local servers."""
