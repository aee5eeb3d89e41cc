"""What workers keep in the state directory or bucket."""
