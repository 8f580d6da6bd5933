"""Charts by day and model. pygal lays them out as SVG, and the page's own styles colour them."""

from collections.abc import Callable, Sequence
from datetime import date
from typing import Any, NamedTuple
from xml.etree import ElementTree

import pygal  # type: ignore[import-untyped]
from markupsafe import Markup
from pygal.etree import etree  # type: ignore[import-untyped]

from onceway._core.wording import printable
from onceway._operator.reports.trends import Series, Trends
from onceway._pricing.report import Figures
from onceway._server.dashboard import formats

_COLOURS = 8  # as many as the styles have; the quieter models share the last
_DATES = 5
_LAYOUT = {
    "width": 520,
    "height": 210,
    "margin": 6,
    "margin_top": 16,
    "margin_right": 14,
    "show_legend": False,
    "show_minor_x_labels": False,
    "truncate_label": -1,
    "min_scale": 3,
    "max_scale": 5,
    "include_x_axis": True,
    "no_data_text": "",
    "no_prefix": True,
    "css": (),
    "js": (),
    "style": pygal.style.Style(label_font_size=13, major_label_font_size=13),
}

Write = Callable[[Any], str]


class Chart(NamedTuple):
    title: str
    svg: Markup | None  # None if no day has a figure
    unknown: int  # the attempts that it leaves out


class _Measure(NamedTuple):
    field: str
    unknown: Callable[[Figures], int]
    exact: Write
    brief: Write
    stacked: bool = True


def _without_usage(day: Figures) -> int:
    return day.usage_missing + day.usage_inconsistent


_COST = _Measure("cost", lambda day: day.cost_unknown, formats.amount, formats.amount)
_OTHERS = {
    "Input tokens": _Measure("input_tokens", _without_usage, formats.number, formats.short),
    "Output tokens": _Measure("output_tokens", _without_usage, formats.number, formats.short),
    "Cache hit rate": _Measure(
        "cache_hit_rate",
        lambda day: _without_usage(day) + day.usage_no_cache_split,
        formats.percent,
        formats.percent,
        stacked=False,
    ),
}


def colours(trends: Trends) -> dict[str, int]:
    """A model has the same colour in every chart."""
    names = dict.fromkeys(each.name for each in trends.series)
    return {name: min(place, _COLOURS - 1) for place, name in enumerate(names)}


def charts(trends: Trends) -> list[Chart]:
    """Currencies are never added together, so each has a chart of its own."""
    wanted = [
        (
            f"Cost, {total.currency}",
            _COST,
            [each for each in trends.series if each.total.currency == total.currency],
        )
        for total in trends.spend.currencies
        if total.currency
    ]
    wanted += [(title, measure, trends.series) for title, measure in _OTHERS.items()]
    return [_chart(title, measure, series, trends.days, colours(trends)) for title, measure, series in wanted]


def _chart(
    title: str, measure: _Measure, series: Sequence[Series], days: Sequence[date], colour: dict[str, int]
) -> Chart:
    unknown = [
        sum(measure.unknown(day) for day in same if day)
        for same in zip(*(each.days for each in series), strict=True)
    ]
    known = [each for each in series if getattr(each.total, measure.field) is not None]
    if not known:
        return Chart(title, None, sum(unknown))
    dates = [f"{day:%b} {day.day}" for day in days]
    layout = {**_LAYOUT, "value_formatter": measure.brief}
    graph = (
        pygal.StackedBar(**layout)
        if measure.stacked
        else pygal.Line(**layout, range=(0, 1), y_labels=(0, 0.25, 0.5, 0.75, 1), allow_interruptions=True)
    )
    graph.x_labels, graph.x_labels_major = dates, dates[:: -max(len(dates) // _DATES, 1)]
    for each in known:
        graph.add("", [_point(measure, each.name, *pair) for pair in zip(dates, each.days, strict=True)])
    # One more series, of no height, whose places the marks for unknown figures take.
    graph.add("", [{"value": 0, "tooltip": _doubt(*pair)} for pair in zip(dates, unknown, strict=True)])
    svg = ElementTree.fromstring(etree.tostring(graph.render_tree()))
    return Chart(title, _dressed(svg, title, [colour[each.name] for each in known]), sum(unknown))


def _point(measure: _Measure, name: str, day: str, figures: Figures | None) -> dict[str, object] | None:
    if figures is None or (value := getattr(figures, measure.field)) is None:
        return None
    return {"value": float(value), "tooltip": f"{day}, {_in_xml(name)}: {measure.exact(value)}"}


def _doubt(day: str, attempts: int) -> str:
    return f"{day}: unknown for {formats.counted(attempts, 'attempt')}" if attempts else ""


def _in_xml(name: str) -> str:
    return printable(name).translate({0xFFFE: None, 0xFFFF: None})


def _dressed(svg: ElementTree.Element, title: str, colours: Sequence[int]) -> Markup:
    """Without pygal's own styles, script and data, which the page's policy would refuse."""
    for node in svg.iter():
        node.tag = node.tag.rpartition("}")[2]
    for node in list(svg.iter()):
        node[:] = [
            child for child in node if child.tag not in ("defs", "desc") and child.get("class") != "tooltip"
        ]
        match node.get("class", "").split():
            case ["series", serie, _] if (place := int(serie.removeprefix("serie-"))) < len(colours):
                node.set("class", f"series colour-{colours[place]}")
            case ["guides"]:
                node[:] = [child for child in node if child.tag != "title"]
            case ["series", _, _]:
                node.set("class", "unknowns")
                node[:] = _marks(node)
    svg[:] = svg.findall("g")
    svg.attrib = {"viewBox": svg.attrib["viewBox"], "role": "img", "aria-label": f"{title}, by day and model"}
    return Markup(ElementTree.tostring(svg, encoding="unicode", short_empty_elements=False))


def _marks(series: ElementTree.Element) -> list[ElementTree.Element]:
    """A question mark on top of the bar, or at the foot, of each day that has an unknown figure."""
    marks = []
    for point in series.iter("g"):
        if (note := point.find("title")) is not None and note.text:
            (shape,) = (each for each in point if each.tag in ("rect", "circle"))
            x = float(shape.get("x") or shape.attrib["cx"]) + float(shape.get("width", 0)) / 2
            y = float(shape.get("y") or shape.attrib["cy"]) - 4
            marks.append(mark := ElementTree.Element("text", x=f"{x:.1f}", y=f"{y:.1f}"))
            mark.text = "?"
            mark.append(note)
    return marks
