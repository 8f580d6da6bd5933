"""Ollama's own chat API. No client speaks it to the bridge, but only there can truncation be turned off."""
