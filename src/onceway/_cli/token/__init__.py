"""`token` and its subcommands."""
