"""Kinds of provider that other packages add. The config is read without running any code of theirs."""
