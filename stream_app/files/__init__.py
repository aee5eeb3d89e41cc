"""This package reads files of events and writes tables of results."""
