"""The console in real browsers, on a live stack with traffic."""
