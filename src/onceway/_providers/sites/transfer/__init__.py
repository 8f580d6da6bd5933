"""Sign-in transfer: a userscript hands the sign-in of a person's everyday browser to their own bridge."""

from onceway._providers.sites.transfer.export import scripts

__all__ = ["scripts"]
