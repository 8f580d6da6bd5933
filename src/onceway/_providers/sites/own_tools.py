"""The tools that a site runs on its own servers, and when a reply that rests on one may be delivered.

A model that has used them tells of the work as if it had been done on the user's machine. So a request that
offers tools gets such a reply only if the site just searched or opened pages, and was asked to.
"""

import re
from dataclasses import dataclass, replace

from onceway._providers.account import Sent

UNNAMED = "unnamed"

# The sites' names for searching the web and reading what was found, in lower case and letters only.
_WEB_SEARCH = re.compile(
    r"(?!.*(?:file|code|replace)).*(?:search|openurl|browsepage|fetch|webextractor).*"
    r"|(?:tool)?(?:open|find|click)"
)


@dataclass(frozen=True, kw_only=True)
class OwnTools:
    """Where the client has tools, the text would tell of work on the site's machine as if it were theirs."""

    client_has_tools: bool = False
    search_is_on: bool = False

    @classmethod
    def of(cls, sent: Sent) -> "OwnTools":
        return cls(client_has_tools=sent.tools_in_text, search_is_on=sent.search)

    def or_search(self, switched_on: bool) -> "OwnTools":
        """In a tab, the page's own switch turns the search on too."""
        return replace(self, search_is_on=self.search_is_on or switched_on)

    def allow(self, tool: str) -> bool:
        if not self.client_has_tools:
            return True
        return self.search_is_on and bool(_WEB_SEARCH.fullmatch(re.sub("[^a-z]", "", tool[:100].lower())))
