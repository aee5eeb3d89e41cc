"""Grades from ratings: the default `consensus`, the paper's `smst`, and four baselines."""
