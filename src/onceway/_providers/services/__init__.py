"""The services that the bridge knows, as data. A new service or quirk goes in `table.py`."""
