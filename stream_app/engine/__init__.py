"""State and grading, shared by the agents and the file commands. It needs no server."""
