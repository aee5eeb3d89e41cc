"""These modules tell operators and other workers how a worker is doing."""
