"""`usage`, as tables, JSON or CSV."""
