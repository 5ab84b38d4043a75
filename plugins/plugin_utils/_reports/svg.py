"""Draws a plot with pygal. The page's own style sheet colours it, so that it follows light and dark."""

from __future__ import annotations

import re
from xml.etree import ElementTree

from .plots import Plot
from .text import number, printable

COLOURS = 8  # in report.css
_MOST_DOTS = 30


def draw(plot: Plot) -> str:
    import pygal  # slow to import, and an install from Galaxy may lack it

    curves = plot.curves[:COLOURS]
    values = [y for curve in curves for _, y in [*curve.points, *curve.baseline]]
    chart = pygal.XY(
        width=400,
        height=260,
        margin=8,
        margin_right=20,
        css=(),
        js=(),
        show_legend=False,
        truncate_label=-1,
        min_scale=3,
        max_scale=8,
        range=(min(0, *values), max(values) * 1.05 if max(values) > 0 else 1),
        x_title=printable(plot.x_label),
        y_title=printable(plot.y_label),
        value_formatter=_tick,
        x_value_formatter=lambda x: plot.x_ticks.get(x) or _tick(x),
        style=pygal.style.Style(label_font_size=12, major_label_font_size=12, title_font_size=12),
    )
    if plot.x_ticks:
        chart.x_labels = [{"value": x, "label": label} for x, label in plot.x_ticks.items()]
    lines = [(f"c{index} baseline", curve.baseline) for index, curve in enumerate(curves) if curve.baseline]
    lines += [(f"c{index}", curve.points) for index, curve in enumerate(curves)]
    for _, points in lines:
        chart.add("", [tuple(point) for point in points], show_dots=len(points) <= _MOST_DOTS, dots_size=3)
    return _for_the_page(ElementTree.fromstring(chart.render()), plot.title, [classes for classes, _ in lines])


def _tick(value: float) -> str:
    text = number(round(value, 12))
    return text.rstrip("0").rstrip(".") if "." in text else text


def _for_the_page(root: ElementTree.Element, title: str, classes: list[str]) -> str:
    """Without pygal's script, styles and random id. The browser shows a dot's value by itself."""
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    for element in list(root.iter()):
        if found := re.search(r"\bserie-(\d+)", element.get("class", "")):
            element.set("class", f"series {classes[int(found[1])]}")
        value = element.find("desc[@class='value']")
        element[:] = [child for child in element if child.tag not in ("defs", "desc", "title")]
        if value is not None:
            ElementTree.SubElement(element, "title").text = value.text
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": printable(title)}
    return ElementTree.tostring(root, encoding="unicode")
