"""The dashboard: one page, whose script asks the bridge for each view as HTML."""
