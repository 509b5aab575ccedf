"""The real workload: all ready sets on a fleet of switches, from a cold start."""

import time
from dataclasses import dataclass
from functools import cache

from .consumer import Consumer
from .report import Report
from .settings import Settings
from .switches import JSON_FILE, PORTS, REMOTE_WRITE, Counts, Shape, site

# Until each counter has had its first rate.
WARM_UP_SECONDS = 60
DEAD_PERCENT = 30
TARGET_START_SECONDS = 180
TARGET_GROWTH = 1.25


@dataclass(frozen=True)
class Way:
    name: str
    unit: str
    target_cores: float
    target_gibibytes: float


JSON = Way("a JSON file of news", "records", 1.0, 2.5)
PROMETHEUS = Way("remote write", "samples", 1.3, 5.0)
WAYS = {"file": JSON, "remote-write": PROMETHEUS}


@dataclass(frozen=True)
class Outcome:
    start: Counts
    steady: Counts
    whole: Counts
    peak_mebibytes: float
    last_mebibytes: float
    waiting_seconds: float
    """Of the oldest record in the output's queue, at the end."""
    drops: dict[str, int]

    def has_every_round(self, shape: Shape) -> bool:
        return not self.whole.missed and self.steady.has_every_round(shape)


@cache
def measure(settings: Settings, shape: Shape, way: Way) -> Outcome:
    """Once, however many scenarios ask."""
    seconds, receiver = 60 * settings.minutes, Consumer(lambda _: None)
    output = JSON_FILE if way == JSON else receiver.output() + REMOTE_WRITE
    lifetime = WARM_UP_SECONDS + seconds
    with receiver.up(), site(settings.binary, shape, output, lifetime) as one:
        start = one.start()
        time.sleep(WARM_UP_SECONDS)
        steady, waiting = one.watch(seconds), one.host.backlog().get("oldest_seconds", 0)
        memory = one.host.process.peak_mebibytes(), one.host.process.resident_mebibytes()
        return Outcome(start, steady, one.read(), *memory, waiting, one.drops())


def report_on(settings: Settings, report: Report, name: str, shape: Shape) -> None:
    for way in [WAYS[settings.only]] if settings.only else WAYS.values():
        report.heading(f"{name}: {shape}, into {way.name}; one run")
        outcome = measure(settings, shape, way)
        start, steady = outcome.start, outcome.steady
        for label, figure, decimals in [
            ("cold start: until all are polled, s", start.seconds, 0),
            ("cold start: CPU time, s", start.cpu_seconds, 0),
            ("values read a second", steady.values / steady.seconds, 0),
            (f"{way.unit} written a second", steady.written / steady.seconds, 0),
            ("requests a switch a minute", 60 * steady.requests / steady.seconds / shape.live, 1),
            ("cores", steady.cores, 2),
            ("the simulator's cores", steady.simulator_cpu_seconds / steady.seconds, 2),
            ("peak memory, MiB", outcome.peak_mebibytes, 0),
            ("memory at the end, MiB", outcome.last_mebibytes, 0),
            ("age of the output's queue at the end, s", outcome.waiting_seconds, 1),
            ("polls missed in the cold start", outcome.whole.missed - steady.missed, 0),
            ("polls missed after it", steady.missed, 0),
            *((f"dropped, {reason}", count, 0) for reason, count in outcome.drops.items()),
        ]:
            report.side_by_side(label, [figure], decimals)
        for text, is_met in [
            (f"all polled in {TARGET_START_SECONDS} s", start.seconds <= TARGET_START_SECONDS),
            ("nothing dropped", not outcome.whole.dropped),
            ("no round missed", outcome.has_every_round(shape)),
            ("the output keeps up", outcome.waiting_seconds < 5),
            (f"at most {way.target_cores:g} cores", steady.cores <= way.target_cores),
            (
                f"at most {way.target_gibibytes:g} GiB",
                outcome.peak_mebibytes <= 1024 * way.target_gibibytes,
            ),
        ]:
            report.target(text, is_met)


def run(settings: Settings, report: Report) -> None:
    report_on(settings, report, "fleet", Shape(settings.agents))


def run_dead(settings: Settings, report: Report) -> None:
    report_on(settings, report, "fleet-dead", Shape(settings.agents, dead_percent=DEAD_PERCENT))


def run_growth(settings: Settings, report: Report) -> None:
    report.heading("fleet-growth: the cost of a value, into a JSON file; one run each")
    few, costs = max(1, settings.agents // 10), []
    for shape in (Shape(few), Shape(settings.agents), Shape(few, 10 * PORTS)):
        outcome = measure(settings, shape, JSON)
        steady = outcome.steady
        costs.append(1e9 * steady.cpu_seconds / steady.values)
        report.side_by_side(f"{shape}: ns a value", [costs[-1]])
        report.side_by_side(f"{shape}: cores", [steady.cores], decimals=2)
        report.side_by_side(f"{shape}: peak memory, MiB", [outcome.peak_mebibytes])
        report.side_by_side(f"{shape}: polls missed", [outcome.whole.missed])
        report.target(f"{shape}: no round missed", outcome.has_every_round(shape))
    report.target(
        f"with ten times the switches or the ports, at most {TARGET_GROWTH} times the cost",
        max(costs) <= TARGET_GROWTH * costs[0],
    )
