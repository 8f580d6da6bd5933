"""The config, and how a bridge is put together from it, started, checked and stopped."""
