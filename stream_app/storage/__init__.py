"""These modules read and write what workers keep in the state directory or bucket."""
