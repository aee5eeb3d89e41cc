"""Grade services from their ratings, by `consensus` (the default), `smst` or a baseline."""
