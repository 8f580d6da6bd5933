"""`budget`, `budget set` and `budget reset`."""
