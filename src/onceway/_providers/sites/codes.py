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
    "tab_signed_out": "The site no longer accepts the sign-in of the tab.",
    # These two are not the site's word: nothing reached it.
    "login_required": "No sign-in is saved for this provider.",
    "unreachable": "The site could not be reached.",
}

# What keeps a tab from sending, and what its user can do. The site was asked for nothing.
TAB_HITCHES: dict[str, tuple[str, str]] = {
    "tab_missing": (
        "No tab took the prompt",
        "Open the site in a tab that has the scripts of `onceway userscript --output DIR`, "
        "and press the onceway button there",
    ),
    "tab_draft": (
        "The tab holds an unsent draft, which was left as it is",
        "Clear it, or press the onceway button in another tab",
    ),
    "tab_changed": (
        "The tab's page is not as the scripts expect",
        "See that the tab is signed in and has both current scripts of `onceway userscript --output DIR`, "
        "and reload it",
    ),
    "tab_attachment": (
        "The page turned the prompt into an attachment, as it does with long ones",
        "Remove the attachment in the tab, and use a shorter prompt or another model",
    ),
}

# What a person does in the browser before a pause with this code is lifted.
IN_BROWSER: dict[str, str] = {
    "tab_signed_out": "Sign in again in the tab.",
    "gateway_challenge": "Open the site in your browser, and pass the check yourself.",
}

# The codes that a new sign-in cures.
SIGN_IN: frozenset[str] = frozenset({"login_required", "session_expired"})
# The detail of a `login_required` for a sign-in that is saved.
RUN_OUT = "the token had expired, so it was not sent"
