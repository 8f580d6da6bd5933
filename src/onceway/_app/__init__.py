"""The config, and how a bridge is put together from it, started, checked and stopped.

`context` reads the home, its variables and its `config`. `wiring` makes a bridge of them, whose settings
are one `snapshot`. `reloading` swaps that when a file changes, and `adapters` keeps each provider that the
change leaves alone. `stores` says which store a home may open.
"""
