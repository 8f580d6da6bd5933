"""The codes that a site's refusal can have."""

# What happened, in words that no client takes as a cue to send again.
CAUSES: dict[str, str] = {
    "session_expired": "The site no longer accepts the saved sign-in.",
    "quota_exceeded": "The site says that this account has used its allowance for now.",
    "capacity_unavailable": "The site says that it is too busy to serve this account or model.",
    "access_denied": "The site denied this account access.",
    "account_restricted": "The site has restricted this account.",
    "account_muted": "The site has muted this account.",
    "account_banned": "The site has banned this account.",
    "ip_restricted": "The site does not accept requests from this address.",
    "gateway_challenge": "The site asked for a check that only a person in a browser can pass.",
    "pow_rejected": "The site's proof of work could not be given, or was not accepted.",
    "conversation_context_exceeded": "The site says that the conversation is full.",
    "upstream_failure": "The site refused the request, or answered in a way that the bridge does not know.",
    "safety_state_unavailable": "A renewed sign-in could not be saved, or the saved one changed meanwhile.",
    # These two are not the site's word: nothing reached it.
    "login_required": "No sign-in is saved for this provider.",
    "unreachable": "The site could not be reached.",
}

# The codes that a new sign-in cures.
SIGN_IN: frozenset[str] = frozenset({"login_required", "session_expired"})
