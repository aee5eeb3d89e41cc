"""Simulated marketplaces, attacks, and the measures that compare the methods."""
