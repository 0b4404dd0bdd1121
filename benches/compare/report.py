"""The table and the chart."""

import re
from dataclasses import dataclass
from pathlib import Path

from case import Case, Figure, load

START, END = "<!-- benches/compare writes from here -->", "<!-- to here -->"

# Within this factor, neither has won.
LEVEL = 1.03


@dataclass(frozen=True)
class Outcome:
    case: Case
    version: str
    # A figure, or why there is none.
    ours: Figure | str
    theirs: Figure | str

    def problem(self) -> str | None:
        """Why there is no ratio."""
        if isinstance(self.ours, str) or isinstance(self.theirs, str):
            return f"Astragal: {self.ours}" if isinstance(self.ours, str) else f"peer: {self.theirs}"
        truth = self.theirs[1] if self.case.truth is None else self.case.truth
        if all(abs(answer - truth) <= self.case.tolerance for _, answer in (self.ours, self.theirs)):
            return None
        return f"WRONG: ours {self.ours[1]:.6g}, theirs {self.theirs[1]:.6g}, expected {truth:.6g}"

    def ratio(self) -> float | None:
        if isinstance(self.ours, str) or isinstance(self.theirs, str) or self.problem():
            return None
        return self.theirs[0] / self.ours[0]

    def place(self) -> str:
        return "GPU" if self.case.device == "cuda" else "one core"

    def row(self) -> str:
        times = ["" if isinstance(side, str) else rounded(1000 * side[0]) for side in (self.ours, self.theirs)]
        ratio = self.ratio()
        verdict = self.problem() if ratio is None else rounded(ratio) + remark(ratio)
        peer = f"{self.case.peer} {self.version}".strip()
        return f"| {self.case.work} | {self.place()} | {peer} | {times[0]} | {times[1]} | {verdict} |"


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def remark(ratio: float) -> str:
    return "" if ratio > LEVEL else ", **lost**" if ratio < 1 / LEVEL else ", level"


def table(outcomes: list[Outcome], hardware: str) -> str:
    head = ["| work | on | peer | Astragal, ms | peer, ms | times as fast |", "| --- " * 6 + "|"]
    return "\n".join([hardware, "", *head, *(outcome.row() for outcome in outcomes)])


def write_into(page: Path, text: str) -> None:
    marked = re.compile(f"{re.escape(START)}.*{re.escape(END)}", re.DOTALL)
    new, count = marked.subn(lambda _: f"{START}\n\n{text}\n\n{END}", page.read_text())
    if count != 1:
        raise SystemExit(f"{page} has no place for the table")
    page.write_text(new)


def draw(outcomes: list[Outcome], path: Path) -> None:
    figure = load("matplotlib.figure").Figure(figsize=(11, 1 + 0.3 * len(outcomes)), layout="constrained")
    axes, outcomes = figure.subplots(), sorted(outcomes, key=lambda outcome: outcome.ratio() or 0)
    for row, outcome in enumerate(outcomes):
        ratio = outcome.ratio()
        if ratio is not None:
            axes.barh(row, ratio - 1, left=1, color="#d55e00" if ratio < 1 else "#0072b2")
        text = outcome.problem() if ratio is None else rounded(ratio) + remark(ratio).replace("*", "")
        axes.annotate(text, (max(ratio or 1, 1), row), (4, 0), textcoords="offset points", va="center", fontsize=9)
    names = [f"{outcome.case.work}; {outcome.place()}; {outcome.case.peer}" for outcome in outcomes]
    axes.set_yticks(range(len(outcomes)), names, fontsize=9)
    axes.set(xscale="log", xlabel="the peer's time over Astragal's", ylim=(-0.7, len(outcomes) - 0.3))
    axes.set_xlim(right=3 * axes.get_xlim()[1])
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.axvline(1, color="black", linewidth=0.8)
    figure.savefig(path, dpi=90)
