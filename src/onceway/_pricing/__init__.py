"""Tariffs, cost and budgets. Pure."""
