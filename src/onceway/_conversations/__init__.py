"""How a history goes on in a provider's conversation. Pure."""
