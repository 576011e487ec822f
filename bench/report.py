"""Turns a race's results into a Markdown table and an SVG chart."""

import math
from dataclasses import dataclass
from html import escape
from statistics import geometric_mean

from peers import PACKAGES

OURS = "Dunnock"


@dataclass
class Entry:
    """One engine's figures: the medians over the rounds."""

    engine: str
    right: bool
    run_ms: float
    start_ms: float
    memory_mib: float


@dataclass
class Result:
    model: str
    threads: int
    operations: int
    entries: list[Entry]

    def fastest(self, prefix: str = "", *, right: bool = True) -> Entry | None:
        """The fastest of the peers whose names start so, and that are right, or else wrong."""
        peers = [e for e in self.entries if e.engine != OURS and e.engine.startswith(prefix)]
        return min((e for e in peers if e.right == right), key=lambda e: e.run_ms, default=None)

    @property
    def ours(self) -> Entry:
        return next(entry for entry in self.entries if entry.engine == OURS)

    @property
    def lead(self) -> float | None:
        rival = self.fastest()
        return rival.run_ms / self.ours.run_ms if rival and self.ours.right else None

    @property
    def home_peer(self) -> Entry | None:
        """The format's own engine, against which start-up and memory are compared."""
        name = "LiteRT" if self.model.endswith(".tflite") else "ONNX Runtime"
        return self.fastest(name) or self.fastest(name, right=False)


def figure(value: float) -> str:
    return f"{value:.{max(2 - math.floor(math.log10(value)), 0)}f}" if value > 0 else "0"


def peer_cell(result: Result, name: str) -> str:
    right, wrong = result.fastest(name), result.fastest(name, right=False)
    cells = [figure(right.run_ms)] if right else []
    if wrong and (not right or wrong.run_ms < right.run_ms):
        cells.append(f"({figure(wrong.run_ms)} wrong)")
    return " ".join(cells) or "-"


def row(result: Result, peak_gflops: float) -> str:
    ours, home = result.ours, result.home_peer
    share = result.operations / ours.run_ms / 1e6 / (peak_gflops * result.threads)
    cells = [
        result.model.rsplit(".", 1)[0].replace("|", "\\|"),
        figure(ours.run_ms) if ours.right else f"({figure(ours.run_ms)} wrong)",
        *(peer_cell(result, name) for name in PACKAGES),
        f"**{result.lead:.2f}**" if result.lead else "-",
        f"{share:.0%}",
        f"{figure(ours.start_ms)} / {figure(home.start_ms) if home else '-'}",
        f"{figure(ours.memory_mib)} / {figure(home.memory_mib) if home else '-'}",
    ]
    return f"| {' | '.join(cells)} |"


def summary(results: list[Result]) -> str:
    leads = [result.lead for result in results if result.lead]
    homes = [(result.ours, home) for result in results if (home := result.home_peer)]
    if not leads or not homes:
        return "There is no right time of both Dunnock and a peer to compare."
    start = geometric_mean(ours.start_ms / home.start_ms for ours, home in homes)
    memory = geometric_mean(ours.memory_mib / home.memory_mib for ours, home in homes)
    return (
        f"Geometric means: lead **{geometric_mean(leads):.2f}** (the least is {min(leads):.2f}); "
        f"start {start:.2f} and memory {memory:.2f} of the format's own engine's."
    )


def tables(results: list[Result], peak_gflops: float) -> str:
    header = " | ".join(["Model", OURS, *PACKAGES, "Lead", "Of peak", "Start", "Memory"])
    lines = []
    for threads in sorted({result.threads for result in results}):
        chosen = [result for result in results if result.threads == threads]
        lines += [f"### {threads} thread{'s' if threads > 1 else ''}", ""]
        lines += [f"| {header} |", "|---|" + "--:|" * header.count("|")]
        lines += [row(result, peak_gflops) for result in chosen]
        lines += ["", summary(chosen), ""]
    return "\n".join(lines)


def chart(results: list[Result]) -> str:
    """A bar for each model and thread count, as long as the lead, with a line at 1."""
    models = list(dict.fromkeys(result.model for result in results))
    counts = sorted({result.threads for result in results})
    colours = ["#2b6cb0", "#dd8a2e", "#4a9a6a", "#8a5fb0"]
    left, top, bar, span = 210, 52, 10, 480
    step = bar * len(counts) + 7
    unit = span / max([1.0, *(result.lead or 0 for result in results)])
    width, height = left + span + 50, top + step * len(models) + 20
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="18" font-weight="bold">'
        "The fastest right peer's time, divided by Dunnock's</text>",
    ]
    for index, threads in enumerate(counts):
        x, colour = left + 100 * index, colours[index % len(colours)]
        parts.append(f'<rect x="{x}" y="30" width="{bar}" height="{bar}" fill="{colour}"/>')
        parts.append(f'<text x="{x + 15}" y="39">{threads} thread{"s" * (threads > 1)}</text>')
    for index, model in enumerate(models):
        y = top + index * step + step // 2
        name = escape(model.rsplit(".", 1)[0])
        parts.append(f'<text x="{left - 8}" y="{y}" text-anchor="end">{name}</text>')
    for result in results:
        if result.lead is None:
            continue
        index = counts.index(result.threads)
        y, length = top + models.index(result.model) * step + index * bar, result.lead * unit
        parts.append(
            f'<rect x="{left}" y="{y}" width="{length:.1f}" height="{bar - 1}" '
            f'fill="{colours[index % len(colours)]}"/>'
            f'<text x="{left + length + 4:.1f}" y="{y + 8}" font-size="9">{result.lead:.2f}</text>'
        )
    parts.append(f'<path d="M{left + unit:.1f} {top - 4}V{height - 20}" stroke="black"/>')
    parts.append(
        f'<text x="{left + unit:.1f}" y="{height - 6}" text-anchor="middle">1</text></svg>'
    )
    return "\n".join(parts) + "\n"
