"""These modules make up a worker, which keeps the results in Redis current."""
