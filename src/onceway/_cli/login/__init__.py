"""`login`, `logout` and `userscript`."""
