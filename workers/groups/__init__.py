"""Put candidates in one order for a group whose members disagree."""

from workers.groups.pairs import ranked_pairs

__all__ = ["ranked_pairs"]
