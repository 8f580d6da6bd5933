"""Booking attempts, keeping the caps, and reading the ledger back."""
