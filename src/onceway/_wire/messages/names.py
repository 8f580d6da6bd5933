"""What both sides of Messages go by."""

WIRE = "messages"
OUR_SIGNATURE = "onceway"  # clients keep only thinking that has one
