"""Topics, bulk sending, and the driver that hands Faust whole fetches."""
