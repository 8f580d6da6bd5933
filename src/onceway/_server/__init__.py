"""Routes and their guards."""
