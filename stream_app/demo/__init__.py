"""This package simulates and draws the marketplace that `reputed demo` shows."""
