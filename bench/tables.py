"""Figures as the Markdown that docs/performance.md holds."""


def show(header, rows):
    lines = [_line(header), "|---" * len(header) + "|", *map(_line, rows)]
    print("\n".join(lines), end="\n\n", flush=True)


def figure(value, unit=""):
    """About three digits, which is more than any of these measurements repeats to."""
    places = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2
    return f"{value:,.{places}f} {unit}".rstrip()


def verdict(met):
    return "met" if met else "**not met**"


def _line(cells):
    return f"| {' | '.join(map(str, cells))} |"
