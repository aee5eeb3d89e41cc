"""What to recommend to each user: the default method, and the Mean Shift paper's."""
