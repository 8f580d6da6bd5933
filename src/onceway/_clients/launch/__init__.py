"""Connect a client for one run, by flags, variables and temporary files. Each module has `plan`.

What a client is to be told comes from the same code as its set-up.
"""
