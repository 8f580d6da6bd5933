"""Render tools into a prompt, decode calls out of text, and judge a reply. Pure."""
