"""Compare the methods on real or simulated ratings, with and without attacks."""
