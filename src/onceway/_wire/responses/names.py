"""What both sides of Responses go by."""

import re

WIRE = "responses"
COMPACT = "/compact"
SEALED = "reasoning.encrypted_content"
OUR_IDS = re.compile(r"[a-z]+_[bcdfghjkmnpqrtvw]{14}_[0-9]+")  # of the items that the bridge writes
# A call's item: the field that holds what the model wrote, and the events that carry it.
WRITTEN = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}
