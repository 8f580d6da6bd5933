"""The parts of docs/reference.md. Each module reads one kind of fact out of the code, and has `sections`."""
