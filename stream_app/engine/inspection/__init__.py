"""This package reads a ledger for a moderator: its events, their weights, and what might be."""
