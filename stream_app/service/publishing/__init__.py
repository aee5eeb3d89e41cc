"""These modules write results to Redis and to the output topics."""
