"""Files of events in, tables of results out."""
