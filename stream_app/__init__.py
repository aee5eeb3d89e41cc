"""The service: Faust agents, state, checkpoints, publishing, the CLI and local servers."""
