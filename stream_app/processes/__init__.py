"""These modules run functions in child processes, and know nothing of what they compute."""
