"""The Chat Completions wire, as a provider speaks it. Only `endpoint` does I/O."""
