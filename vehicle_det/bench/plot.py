"""Speed against accuracy, as an SVG picture."""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

from vehicle_det.bench.paper import PAPER
from vehicle_det.bench.report import Report
from vehicle_det.eval.report.charts import COLOURS, HEIGHT, WIDTH, Chart, Line, chart

LEFT, TOP, BOTTOM = 56, 36, 48  # margins
KEY_WIDTH, KEY_ROW, KEY_LETTERS = 440, 18, 70
GREY = "#777"


def as_svg(report: Report) -> bytes:
    """With no scores there is no accuracy to plot, and each result gets a row of its own."""
    results, is_scored = report.working, report.scored_on is not None
    lines = [
        Line(
            f"{each.model}, {each.precision.upper()}, {each.input_size[0]}x{each.input_size[1]}, {each.processor}:"
            + f" {each.fps:.1f} FPS"
            + ("" if each.map50 is None else f", mAP50 {each.map50:.1f}"),
            COLOURS[index % len(COLOURS)],
            False,
            [each.fps],
            [100 - 100 * (index + 1) / (len(results) + 1) if each.map50 is None else each.map50],
        )
        for index, each in enumerate(results)
    ]
    row = PAPER.row_for(report.results[0].name)
    paper = Line(f"The paper's {row.title} on an {PAPER.gpu}: {row.fps:g} FPS", GREY, True, [row.fps] * 2, [0, 100])
    names = {"CPU": report.machine.cpu, "GPU": report.machine.gpu}
    where = " and ".join(dict.fromkeys(names[each.processor] for each in report.results))
    axes = ("FPS, frame in to boxes out", "mAP50" if is_scored else "accuracy not measured: add --data")
    title = f"On {where}" + f"; scored on {report.scored_on}" * is_scored
    return tostring(_draw(chart(title, axes, [*lines, paper], top=100), is_scored), "utf-8")


def _draw(laid_out: Chart, has_y_scale: bool) -> Element:
    width, height = LEFT + WIDTH + KEY_WIDTH, TOP + max(HEIGHT + BOTTOM, KEY_ROW * (len(laid_out.lines) + 1))
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"{-LEFT} {-TOP} {width} {height}")
    svg.set("style", "font: 11px sans-serif")
    _add(svg, "rect", x=-LEFT, y=-TOP, width=width, height=height, fill="white")
    _add(svg, "text", laid_out.title, y=-16, font_weight="bold")
    for x, text in laid_out.x_ticks:
        _add(svg, "path", d=f"M{x} 0V{HEIGHT}", stroke="#ddd")
        _add(svg, "text", text, x=x, y=HEIGHT + 16, text_anchor="middle")
    for y, text in laid_out.y_ticks if has_y_scale else ():
        _add(svg, "path", d=f"M0 {y}H{WIDTH}", stroke="#ddd")
        _add(svg, "text", text, x=-6, y=y + 4, text_anchor="end")
    _add(svg, "text", laid_out.x_name, x=WIDTH / 2, y=HEIGHT + 36, text_anchor="middle")
    _add(svg, "text", laid_out.y_name, transform=f"translate(-36 {HEIGHT / 2}) rotate(-90)", text_anchor="middle")
    for number, (line, ((x, y), *_)) in enumerate(laid_out.lines, 1):
        key_x, key_y = WIDTH + 28, KEY_ROW * number - 10
        if line.dashed:
            _add(svg, "path", d=f"M{x} 0V{HEIGHT}M{key_x - 7} {key_y}h14", stroke=line.colour, stroke_dasharray="5 4")
        else:
            for at_x, at_y in ((x, y), (key_x, key_y)):
                _add(svg, "circle", cx=at_x, cy=at_y, r=7, fill=line.colour)
                _add(svg, "text", str(number), x=at_x, y=at_y + 3.5, fill="white", font_size=9, text_anchor="middle")
        name = line.name if len(line.name) <= KEY_LETTERS else f"\u2026{line.name[-KEY_LETTERS:]}"
        _add(svg, "text", name, x=key_x + 14, y=key_y + 4)
    return svg


def _add(svg: Element, tag: str, text: str = "", **attributes: object) -> None:
    element = SubElement(svg, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()})
    element.text = re.sub("[\x00-\x1f]", " ", text)  # a file's name may hold what XML cannot
