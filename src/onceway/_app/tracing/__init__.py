"""Traces, by OpenTelemetry. Only `spans` and `export` import it, and only once the variables ask for it."""
