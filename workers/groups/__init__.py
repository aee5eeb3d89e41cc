"""One order of candidates for a group whose members disagree."""

from workers.groups.pairs import ranked_pairs

__all__ = ["ranked_pairs"]
