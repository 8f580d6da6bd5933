"""Messages, keys, states and errors. Pure: no I/O, and the time is always passed in."""
