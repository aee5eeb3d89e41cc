"""Snapshots become grades here, by a whole refresh or by rescoring a few services."""
