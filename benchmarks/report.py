"""Results as rows of the table in docs/benchmarks.md, and as its plot."""

from pathlib import Path
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
_HEAD = "| Work | Result | Target | Margin |\n|---|---|---|---|\n"


class Row(NamedTuple):
    work: str
    result: str
    target: str = ""
    margin: float | None = None
    """The result over the target, so that 1 or more meets it."""

    def cells(self) -> list[str]:
        if self.margin is None:
            return [*self[:3], ""]
        return [*self[:3], f"{self.margin:.2f}" + (" **missed**" if self.margin < 1 else "")]


def publish(rows: list[Row]) -> None:
    """Replace the rows for the same work, and keep the others."""
    before, _, rest = PAGE.read_text().partition(_HEAD)
    lines = rest.splitlines(keepends=True)
    old = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[: lines.index("\n")]]
    table = {cells[0]: cells for cells in (*old, *(row.cells() for row in rows))}.values()
    body = [f"| {' | '.join(cells)} |\n" for cells in table]
    PAGE.write_text("".join([before, _HEAD, *body, *lines[len(old) :]]))
    _plot({cells[0].replace("`", ""): float(cells[3].split()[0]) for cells in table if cells[3]})


def _plot(margins: dict[str, float]) -> None:
    figure = Figure((9, 0.8 + 0.25 * len(margins)), layout="constrained")
    axes = figure.subplots()
    colours = ["#17795e" if margin >= 1 else "#b3362b" for margin in margins.values()]
    axes.barh(list(margins), [margin - 1 for margin in margins.values()], left=1, color=colours)
    axes.set(xscale="log", xlabel="Margin: the target is met to the right of 1")
    axes.set_xticks(ticks := [0.1, 0.25, 0.5, 1, 2, 4, 10], map(str, ticks))
    axes.set_ylim(len(margins) - 0.3, -0.7)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "reputed"}):
        figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None})
