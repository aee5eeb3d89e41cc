"""Compute grades, weights and recommendations from arrays, with no I/O."""
