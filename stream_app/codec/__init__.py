"""Between JSON messages and frames of events."""
