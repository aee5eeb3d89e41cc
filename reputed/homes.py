"""Find a category's home: the partition of the input topics that all its events go to."""

from functools import lru_cache

from kafka.partitioner import murmur2


@lru_cache(maxsize=1 << 17)
def home_partition(category: str, partitions: int) -> int:
    """Where Java's default partitioner sends the category's name."""
    return int((murmur2(category.encode()) & 0x7FFFFFFF) % partitions)
