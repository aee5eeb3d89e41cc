"""The weight of each rating: how far it can be believed, and how much it still says."""
