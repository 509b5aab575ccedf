"""Records written for each CPU-second, beside a peer or another build."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from .chart import Ratio
from .process import Process, scratch
from .records import count_in
from .report import Report
from .settings import Settings

WARM_UP_SECONDS = 2
TARGET_TO_BASELINE = 0.97


@dataclass(frozen=True)
class Sample:
    records: int
    seconds: float
    cpu_seconds: float

    @property
    def per_cpu_second(self) -> float:
        return self.records / self.cpu_seconds


Contender = Callable[[Settings, Path], Sample]
Build = Callable[[Path, Settings, Path], Sample]
"""A contender that first takes the binary to measure."""


@dataclass(frozen=True)
class Peer:
    name: str
    run: Contender
    target: float | None = None


def measure(
    collector: Process, output: Path, seconds: float, count: Callable[[bytes], int]
) -> Sample:
    """Watches a collector under load, once it is warm. `count` gives the records in some lines."""

    def read() -> tuple[int, float, float]:
        return output.stat().st_size, time.monotonic(), collector.cpu_seconds()

    collector.wait_until("write records", lambda: output.exists() and output.stat().st_size > 4096)
    time.sleep(WARM_UP_SECONDS)
    start, began, cpu_before = read()
    time.sleep(seconds)
    end, ended, cpu_after = read()
    collector.stop()
    records = count_in(output, count, start, end)
    if records == 0 or cpu_after == cpu_before:
        raise collector.failure("did too little to measure")
    return Sample(records, ended - began, cpu_after - cpu_before)


def compare(
    settings: Settings, report: Report, work: str, unit: str, ours: Build, peers: Sequence[Peer]
) -> None:
    """Runs them in turn, so that a slow spell of the machine falls on all.

    A baseline takes the place of the peers.
    """

    def run(contender: Contender) -> Sample:
        with scratch() as folder:
            return contender(settings, folder)

    if settings.baseline:
        peers = [Peer("baseline", partial(ours, settings.baseline))]
    contenders: dict[str, Contender] = {"Trapline": partial(ours, settings.binary)}
    contenders |= {peer.name: peer.run for peer in peers}
    # Every other turn is backwards, so that none is always the first.
    orders = (list(contenders)[:: -1 if turn % 2 else 1] for turn in range(settings.runs))
    turns = [{name: run(contenders[name]) for name in order} for order in orders]
    for name in contenders:
        samples = [turn[name] for turn in turns]
        report.row(f"{name}, {unit} per CPU-second", (one.per_cpu_second for one in samples))
        report.row(
            f"{name}, {unit} written a second", (one.records / one.seconds for one in samples)
        )
    if settings.baseline:
        this, other = (median(turn[name].per_cpu_second for turn in turns) for name in contenders)
        report.side_by_side("ratio of the medians, per CPU-second", [this / other], decimals=3)
        report.target(f"{TARGET_TO_BASELINE}x the baseline", this / other >= TARGET_TO_BASELINE)
        return
    for peer in peers:
        ratios = [
            turn["Trapline"].per_cpu_second / turn[peer.name].per_cpu_second for turn in turns
        ]
        report.row(f"ratio to {peer.name}, per CPU-second", ratios, decimals=1)
        report.ratios.append(Ratio(work, peer.name, median(ratios), peer.target))
        if peer.target is not None:
            report.target(f"{peer.target:g}x {peer.name}", median(ratios) >= peer.target)
