"""The thin layer over the operating system that the pure layers do without."""
