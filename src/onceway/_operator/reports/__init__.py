"""The journal as commands, admin routes and the dashboard show it."""
