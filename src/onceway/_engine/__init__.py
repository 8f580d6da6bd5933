"""Run a step, recover from a crash, and carry out operator actions."""
