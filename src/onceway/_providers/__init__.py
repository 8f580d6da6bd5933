"""One adapter for each provider. Adapters never retry, judge calls or touch the store."""
