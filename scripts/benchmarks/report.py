"""Medians, ranges and targets, as text."""

from collections.abc import Iterable, Sequence
from statistics import median

from .chart import Ratio


class Report:
    def __init__(self) -> None:
        self.all_met = True
        self.ratios: list[Ratio] = []

    def heading(self, text: str) -> None:
        print(f"\n{text}", flush=True)

    def note(self, text: str) -> None:
        print(f"  {text}", flush=True)

    def row(self, label: str, runs: Iterable[float], decimals: int = 0) -> None:
        values = list(runs)
        middle, least, most = (f"{pick(values):,.{decimals}f}" for pick in (median, min, max))
        print(f"  {label:<56}{middle:>12}  ({least} to {most})", flush=True)

    def side_by_side(self, label: str, values: Sequence[float], decimals: int = 0) -> None:
        """A figure of one build, or of two with their ratio."""
        cells = "".join(f"{value:>12,.{decimals}f}" for value in values)
        ratio = f"{values[0] / values[1]:>8.2f}" if len(values) == 2 and values[1] else ""
        print(f"  {label:<56}{cells}{ratio}", flush=True)

    def target(self, text: str, met: bool) -> None:
        self.all_met &= met
        print(f"  target: {text}: {'met' if met else 'MISSED'}", flush=True)
