"""This lets `python -m stream_app` run the `reputed` command."""

from stream_app.cli.main import main

main()
