"""This package answers the questions that reach a worker through Redis."""
