"""What the user can do about the bridge. None of it generates."""
