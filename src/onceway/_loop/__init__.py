"""Clients of the bridge: one text request, and the bounded tool loop."""
