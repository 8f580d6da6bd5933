"""The SQL, and the connection that it runs on."""
