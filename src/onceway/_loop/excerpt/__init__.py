"""Have a model quote a file, through the tool loop."""
