"""The figures that onceway is held to, each as a ratio to another of the same run."""

from tables import figure, show, verdict

ADDED, CPU, RATE = "added latency, median", "CPU for a request", "requests a second"
START, MEMORY = "start to first answer", "memory then"
OURS, OTHER, CHAT_TO_CHAT = "onceway", "the other onceway", "Chat to Chat"
UNITS = {START: "s", MEMORY: "MB"}
WIRES = {
    **{f"{wire} to {wire}": 1.15 for wire in ("Messages", "Responses", "Gemini")},
    **{f"{wire} to Chat": 1.3 for wire in ("Messages", "Responses")},
    "Gemini to Chat": None,
}
# The load, the measure, whose figure, against whose, and the most that their ratio may be.
ROWS = [
    ("agent", ADDED, OURS, "SMG", 1),
    ("agent", CPU, OURS, "SMG", 0.7),
    *(
        ("wires", measure, pair, CHAT_TO_CHAT, most)
        for pair, most in WIRES.items()
        for measure in (ADDED, CPU)
    ),
    ("tiny", CPU, OURS, "Portkey", 0.7),
    *(("footprint", measure, OURS, OTHER, 1.15) for measure in (START, MEMORY)),
]


def show_targets(found):
    """`found` is {(load, measure): {who: value}}. A row that this run did not measure is left out."""
    rows = []
    for load, measure, who, against, most in ROWS:
        if {who, against} <= (values := found.get((load, measure), {})).keys():
            ours, theirs, unit = values[who], values[against], UNITS.get(measure, "ms")
            ratio = f"**{ours / theirs:.2f}x**" if min(ours, theirs) > 0 else "lost in noise"
            target = f"{most}x {verdict(0 < ours <= theirs * most)}" if most else "none"
            name = load if who == OURS else f"agent, {who}"
            rows.append(
                [name, measure, figure(ours, unit), f"{against}: {figure(theirs, unit)}", ratio, target]
            )
    if rows:
        show(["Load", "Measure", "onceway", "Against", "Ratio", "At most"], rows)
