"""Gemma 4's calls, with FunctionGemma's tokens."""

from onceway._toolcalls.markups import gemma4

DELIMITER = "<escape>"

MARKUP = gemma4.markup("functiongemma", "<start_function_call>", "<end_function_call>", DELIMITER)
