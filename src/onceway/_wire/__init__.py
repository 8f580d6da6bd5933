"""The formats of the APIs, to and from the core types, for clients and for providers. No I/O."""
