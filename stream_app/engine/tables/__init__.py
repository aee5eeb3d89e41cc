"""Growing columns, codes for ids, and the table in which the latest event stands."""
