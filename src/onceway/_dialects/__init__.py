"""The clients' wire formats, to and from the core types."""
