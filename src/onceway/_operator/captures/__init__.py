"""The shapes of an exchange with a provider, for a bug report: written without its values, and read back."""
