"""`reputed demo`: a simulated marketplace on the real service."""
