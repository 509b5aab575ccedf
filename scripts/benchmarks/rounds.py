"""Whether a fleet was polled on time, by three witnesses: the agents, the records and the host."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from .host import Host
from .records import chunks, count_values, polls_in
from .report import Report
from .simulator import OIDS, Fleet

LAG_BUCKETS = ("within_10ms", "within_100ms", "within_1s", "later")
PUNCTUAL_PERCENT = 99


@dataclass(frozen=True)
class Account:
    """That of one witness."""

    values: int
    polls: int
    least_per_agent: int
    longest_gap_seconds: float

    def complete(self, rounds: int, interval: float) -> bool:
        # A missed round makes a gap of two intervals.
        return self.least_per_agent >= rounds and self.longest_gap_seconds < 1.5 * interval


@dataclass(frozen=True)
class Witnesses:
    asked: Account
    written: Account
    status: Any
    simulator_drops: int
    cores: float
    peak_mebibytes: float

    @property
    def missed(self) -> int:
        return sum(self.status["polls"]["missed"].values())

    def lag_percent(self, *buckets: str) -> float:
        lag: dict[str, int] = self.status["polls"]["lag"]
        total = sum(lag[bucket] for bucket in LAG_BUCKETS)
        return 100 * sum(lag[bucket] for bucket in buckets) / max(1, total)

    def none_missed(self, rounds: int, interval: float, filtered: bool = False) -> bool:
        whole = filtered or self.written.values == OIDS * self.written.polls
        complete = all(one.complete(rounds, interval) for one in (self.asked, self.written))
        return whole and complete and self.missed == 0


def read_account(records: Path, agents: int) -> Account:
    polls: Counter[bytes] = Counter()
    last_polled: dict[bytes, float] = {}
    values, longest_gap = 0, 0.0
    for lines in chunks(records):
        values += count_values(lines)
        for agent, polled in polls_in(lines):
            polls[agent] += 1
            longest_gap = max(longest_gap, polled - last_polled.get(agent, polled))
            last_polled[agent] = polled
    least = min(polls.values()) if len(polls) == agents else 0
    return Account(values, polls.total(), least, longest_gap)


class Watch:
    """Begins once the fleet is applied."""

    def __init__(self, host: Host, fleet: Fleet) -> None:
        self.host, self.fleet = host, fleet
        self.began, self.cpu_before = time.monotonic(), host.process.cpu_seconds()

    def end(self, live_agents: int) -> Witnesses:
        """Stops the host and the agents."""
        process = self.host.process
        cores = (process.cpu_seconds() - self.cpu_before) / (time.monotonic() - self.began)
        status, peak = self.host.status(), process.peak_mebibytes()
        process.stop()
        seen = self.fleet.stop()
        gap = seen["longest_gap_ms"] / 1000
        asked = Account(seen["values"], seen["requests"], seen["least_per_agent"], gap)
        written = read_account(self.host.records, live_agents)
        return Witnesses(asked, written, status, seen["kernel_drops"], cores, peak)


def seconds_for(rounds: int, interval: float) -> float:
    # A change may take a second to come into effect.
    return rounds * interval + 1


def describe(report: Report, runs: Sequence[Witnesses]) -> None:
    report.row("peak memory with the apply, MiB", (one.peak_mebibytes for one in runs))
    report.row("cores used while polling", (one.cores for one in runs), decimals=2)
    witnesses = {"agents": [one.asked for one in runs], "records": [one.written for one in runs]}
    for name, accounts in witnesses.items():
        report.row(f"{name}: values", (one.values for one in accounts))
        report.row(f"{name}: fewest rounds of an agent", (one.least_per_agent for one in accounts))
        report.row(f"{name}: longest gap, s", (one.longest_gap_seconds for one in accounts), 2)
    report.row("agents: requests that the simulator dropped", (one.simulator_drops for one in runs))
    report.row("collector: polls.missed", (one.missed for one in runs))
    for bucket in LAG_BUCKETS:
        report.row(
            f"collector: polls.lag.{bucket}, %", (one.lag_percent(bucket) for one in runs), 2
        )


def judge_lag(report: Report, runs: Sequence[Witnesses]) -> None:
    punctual = median(one.lag_percent("within_10ms", "within_100ms") for one in runs)
    report.target(f"{PUNCTUAL_PERCENT}% of polls within 100 ms", punctual >= PUNCTUAL_PERCENT)
