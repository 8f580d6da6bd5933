"""Setting up the agents that use the bridge."""
