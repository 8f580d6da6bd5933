"""What every API shares, whatever its wire."""
