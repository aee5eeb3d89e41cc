"""This package converts between JSON messages and data frames of events."""
