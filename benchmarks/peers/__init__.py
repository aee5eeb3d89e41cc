"""Other programs to measure against. They run in environments of their own."""
