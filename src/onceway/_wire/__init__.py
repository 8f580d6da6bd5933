"""The formats of the APIs, to and from the core types, for clients and for providers. No I/O.

Across wires, a history is made one that any provider takes, and the receipt names each change. The items or
blocks of one reply are one assistant message, and one with neither text nor calls is dropped. A message
between a call and its result moves to after the results, and so does an image or file within a result. A
built-in tool is dropped with its traces. A block that only its own wire has is an error that names the field.
An option is part of a request's identity; telemetry is not, nor is `stream`.
"""
