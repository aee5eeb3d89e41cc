"""The worker: agents, checkpoints, timers and publishing."""
