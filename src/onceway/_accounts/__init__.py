"""What a step on an account takes: its turn, its place in a conversation, and room in the limits."""
