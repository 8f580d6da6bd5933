"""`ask` and `excerpt`."""
