"""This package is the `reputed` command. Each subcommand is a module, imported only to run it."""
