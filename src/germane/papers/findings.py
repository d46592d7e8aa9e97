"""What an experiment returns: a small table, a remark, and perhaps a chart."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from germane.kernels.state import AnyArray
from germane.paths import checked_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Chart: TypeAlias = Callable[["Figure"], None]

OURS, THEIRS, OTHER, FAINT = "#0072b2", "#d55e00", "#009e73", "#999999"


@dataclass(frozen=True)
class Spread:
    """A mean over seeds, and their standard deviation if there are several."""

    mean: float
    deviation: float | None

    @classmethod
    def of(cls, results: Iterable[float]) -> Self:
        values = np.fromiter(results, float)
        return cls(float(values.mean()), float(values.std(ddof=1)) if len(values) > 1 else None)


Cell: TypeAlias = str | int | float | Spread | None


@dataclass(frozen=True)
class Finding:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    remark: str
    chart: Chart | None = None

    def text_rows(self) -> list[tuple[str, ...]]:
        return list(zip(*map(_texts, zip(*self.rows, strict=True)), strict=True))

    def to_dict(self) -> dict[str, Any]:
        rows = [[asdict(c) if isinstance(c, Spread) else c for c in row] for row in self.rows]
        named = [dict(zip(self.headings, row, strict=True)) for row in rows]
        return {"title": self.title, "rows": named, "remark": self.remark}

    def draw(self, path: Path) -> None:
        from matplotlib.figure import Figure

        assert self.chart is not None
        figure = Figure(figsize=(8, 5), dpi=120, layout="constrained")
        figure.suptitle(self.title)
        self.chart(figure)
        for axes in figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(checked_path(path, writing=True))


def _texts(column: Sequence[Cell]) -> list[str]:
    """A column's spreads share their decimal places, so that they line up."""
    size = max((cell.mean for cell in column if isinstance(cell, Spread)), default=0)
    style = ",.3f" if size < 1 else ",.2f" if size <= 100 else ",.0f"

    def text(cell: Cell) -> str:
        if isinstance(cell, Spread):
            return " ± ".join(format(x, style) for x in astuple(cell) if x is not None)
        if isinstance(cell, int | float):
            return format(cell, ",.0f" if 100 <= cell < 1e8 else ".3g")
        return cell or ""

    return list(map(text, column))


def error_bars(rows: Sequence[Sequence[Any]], ours: Sequence[str]) -> Chart:
    """For rows of a method, its published error, and one spread for each name in `ours`."""

    def draw(figure: "Figure") -> None:
        figure.set_figheight(1.5 + 0.32 * len(rows))
        axes, places = figure.subplots(), np.arange(len(rows))
        published = [np.nan if row[1] is None else row[1] for row in rows]
        axes.plot(published, places, "D", color=THEIRS, label="published")
        for column, (name, colour) in enumerate(zip(ours, (OURS, OTHER), strict=False)):
            spreads = [row[2 + column] for row in rows]
            axes.errorbar(
                [spread.mean for spread in spreads],
                places + 0.2 * (2 * column + 1 - len(ours)),
                xerr=[spread.deviation or 0 for spread in spreads],
                fmt="o",
                color=colour,
                label=name,
            )
        axes.set_yticks(places, [row[0] for row in rows])
        axes.set(xlabel="error, % (bars: one standard deviation over seeds)")
        if np.nanmax(published) > 20 * np.nanmin(published):
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
        else:
            axes.set_xlim(left=0)
        axes.invert_yaxis()
        axes.grid(axis="y", alpha=0.3)
        figure.legend(loc="outside lower center", ncols=3, frameon=False)

    return draw


def growth(rounds: AnyArray, panels: Mapping[str, Mapping[str, AnyArray]]) -> Chart:
    """Log-log panels, each with a bound and then what was measured, beside the rounds played."""

    def draw(figure: "Figure") -> None:
        across = min(len(panels), 2 + len(panels) % 2)
        down = -(-len(panels) // across)
        figure.set_size_inches(max(4 * across, 8), max(3.5 * down, 5))
        for place, (title, lines) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(down, across, place)
            axes.loglog(rounds, rounds, ":", color=FAINT, label="rounds played")
            for (name, line), colour in zip(lines.items(), (THEIRS, OURS, OTHER), strict=False):
                label = name if line.any() else f"{name} (always 0)"
                axes.loglog(rounds, np.where(line > 0, line, np.nan), color=colour, label=label)
            axes.set_title(title, fontsize="medium")
            axes.set_xlabel("rounds")
            axes.legend(frameon=False, fontsize="small")

    return draw
