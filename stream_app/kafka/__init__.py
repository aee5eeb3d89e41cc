"""This package manages the topics, sends in bulk, and passes whole fetches to Faust."""
