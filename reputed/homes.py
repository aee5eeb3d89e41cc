"""Each category's home among the partitions of the input topics."""

from functools import lru_cache

from kafka.partitioner import murmur2


@lru_cache(maxsize=1 << 17)
def home_partition(category: str, partitions: int) -> int:
    """Where Java's default partitioner sends the category's name."""
    return int((murmur2(category.encode()) & 0x7FFFFFFF) % partitions)
