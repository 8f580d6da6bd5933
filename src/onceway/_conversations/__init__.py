"""How a history goes on in a provider's conversation. Pure."""

from onceway._conversations.links import STEPS_PER_MARK, Draft, Known, Link, Site
from onceway._conversations.planner import link_after, plan
from onceway._conversations.plans import Extend, Foreign, Full, Open, Plan, Rebuild
from onceway._conversations.rebuilds import NeedsArchive, executed, rebuild_text
from onceway._conversations.turns import marks, size

__all__ = [
    "STEPS_PER_MARK",
    "Draft",
    "Extend",
    "Foreign",
    "Full",
    "Known",
    "Link",
    "NeedsArchive",
    "Open",
    "Plan",
    "Rebuild",
    "Site",
    "executed",
    "link_after",
    "marks",
    "plan",
    "rebuild_text",
    "size",
]
