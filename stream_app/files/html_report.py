"""This module renders an evaluation as one HTML file that needs no network."""

import base64
import io
from html import escape
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workers.evaluation import experiments
from workers.evaluation.verdict import QUESTION

_NOTES = {
    experiments.BACKTEST: "Higher is better. Each method scores the services on the first 60% of "
    "the ratings, and again on the first 80%, and predicts the next fifth. R² is the share of "
    "the squared error that it removes, compared with the category's mean. Single ratings are "
    "mostly chance, so it is small. A lead whose low end is above 0 is clear.",
    experiments.BY_GRADE: "The same later ratings. Where grades mean something, the average rises "
    "from grade 1 to grade 5.",
    experiments.LATER_ORDERS: "The services are graded at the start of each of the last eight "
    "quarters, and these are the orders of that quarter. A bad one was refunded, disputed, failed "
    "or cancelled. If the cap for defects is fair, capped services go on having more of them than "
    "others with the same score.",
    experiments.ACCURACY: "Higher is better. ARI* is how far the grades group services as each "
    "rater's own scores do, beyond chance. Held out means fitted on a random 70% and measured on "
    "the rest.",
    experiments.SCORE_SHIFT: "Lower is better, and 1 is the plain average. Up to 30 services are "
    "pushed, the weaker half up and the better half down, with 50% or 100% as many ratings as they "
    "had. smst reports the average as its score, so judge it by its grades.",
    experiments.GRADE_SHIFT: "Lower is better: the mean change of a target's grade.",
    experiments.BY_RATERS: "This and the rest repeat the consensus paper's experiments, on random "
    "raters of your 50 most-rated services. A dash means too much data for the method, "
    "or too little.",
    experiments.PROFILES: "By five-fold cross-validation against your labels or, without enough of "
    "them, against the surest consensus grades.",
    experiments.REVIEWS: "Higher is better: balanced accuracy against the stars, where 0.5 is "
    "chance. Borrowing uses the other category that has the most texts.",
    experiments.LISTS: "Higher is better. A fifth of the ratings is held out, each user's latest "
    "or a random one, and a list earns for the top quarter of the scale among those.",
    experiments.PREDICTIONS: "Lower is better, on the category's scale.",
    experiments.PAPER_PARTS: "The default's nDCG@10, less what it has without that part.",
    experiments.GROUPS: "Higher is better. Random groups order the services that they have rated.",
}
_COLOURS = ("#0072b2", "#e69f00", "#555555", "#009e73", "#cc79a7", "#56b4e9")
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
img { max-width: 100% } div { overflow-x: auto } h2 { margin-top: 2.5rem; font-size: 1.2rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .15rem .7rem; text-align: right; border-bottom: 1px solid #ddd }
td:first-child, th:first-child { text-align: left }
"""


def html_report(subject: str, answer: str, tables: dict[str, pl.DataFrame]) -> str:
    """Each table has a column of cases, then a column a method."""
    sections = "".join(
        f"<h2>{escape(title)}</h2><p>{escape(_NOTES.get(title, ''))}</p>"
        + (_image(table) if title != experiments.BY_GRADE else "")
        + _table(table)
        for title, table in tables.items()
    )
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>reputed evaluation</title><style>{_STYLE}</style>"
        f"<h1>Methods compared</h1><p>{escape(subject)}</p>"
        f"<h2>{QUESTION}</h2><p><strong>{escape(answer)}</strong></p>{sections}</html>"
    )


def _image(table: pl.DataFrame) -> str:
    return f'<img alt="A plot of the table below" src="{_plot(table)}">'


def _table(table: pl.DataFrame) -> str:
    rows = ["".join(f"<th>{escape(name)}</th>" for name in table.columns)]
    for case, *values in table.iter_rows():
        cells = [escape(case), *("-" if value is None else f"{value:.3f}" for value in values)]
        rows.append("".join(f"<td>{cell}</td>" for cell in cells))
    return "<div><table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table></div>"


def _plot(table: pl.DataFrame) -> str:
    numeric = table["case"].str.contains(r"^\d+$").all()
    figure = Figure((8, 3 if numeric else 1.2 + 0.3 * len(table)), layout="constrained")
    axes: Axes = figure.subplots()
    for place, (values, colour) in enumerate(zip(table.drop("case"), _COLOURS, strict=False)):
        style: dict[str, Any] = {
            "label": values.name,
            "color": colour,
            "marker": "osD^vP"[place],
            "zorder": 9 - place,
        }
        if numeric:
            axes.plot(table["case"].cast(pl.Int64), values.to_numpy(), **style)
        else:
            axes.plot(values.to_numpy(), np.arange(len(table)), linestyle="", **style)
    if not numeric:
        axes.set_yticks(range(len(table)), table["case"].to_list())
        axes.set_ylim(len(table) - 0.5, -0.5)
    axes.grid(color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(_COLOURS), frameon=False)
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
