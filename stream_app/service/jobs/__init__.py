"""These modules decide when the heavy jobs run, and run them in child processes."""
