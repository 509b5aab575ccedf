"""A collector with all ready sets, the switches that it polls, and what they cost."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import simulator
from .host import Host, trapline
from .process import scratch

PORTS = 50
# What fits in an Ethernet frame, after the IPv4 and UDP headers.
MAX_REPLY_BYTES = 1_472
# The first is read at the start and then hourly, the second each minute. Both with their columns.
INVENTORY, INVENTORY_COLUMNS = "interfaces-inventory/state-change", 5
ERRORS, ERROR_COLUMNS = "interfaces-errors/state-change", 4
LONGEST_START_SECONDS = 600
# Polls that fall on the edges of a span are in it or not by chance.
EDGE_TOLERANCE = 0.005

# Rotated as by default, so that the disk does not fill.
JSON_FILE = '[outputs.records]\ntype = "file"\npath = "records.jsonl"\n'
REMOTE_WRITE = 'format = "prometheus"\n'


@dataclass(frozen=True)
class Shape:
    switches: int
    ports: int = PORTS
    dead_percent: int = 0

    @property
    def live(self) -> int:
        """The first so many of each hundred are dead."""
        hundreds, rest = divmod(self.switches, 100)
        return hundreds * (100 - self.dead_percent) + max(0, rest - self.dead_percent)

    def __str__(self) -> str:
        dead = f", {self.dead_percent}% dead" if self.dead_percent else ""
        return f"{self.switches:,} switches of {self.ports} ports{dead}"

    def simulate(
        self, binary: Path, folder: Path, seconds: float
    ) -> AbstractContextManager[simulator.Fleet]:
        flags = [f"--interfaces={self.ports}", "--health", f"--dead={self.dead_percent}"]
        flags += [*simulator.V2C, f"--max-reply={MAX_REPLY_BYTES}"]
        return simulator.agents(binary, folder, self.switches, "1m", seconds, flags)


@dataclass(frozen=True)
class Counts:
    """Since the collector's start or, as a difference, over a span of time."""

    seconds: float
    cpu_seconds: float
    simulator_cpu_seconds: float
    values: int
    requests: int
    written: int
    """Without the records that the format skips."""
    inventory: int
    errors: int
    missed: int
    dropped: int

    def __sub__(self, earlier: "Counts") -> "Counts":
        return Counts(**{key: own - vars(earlier)[key] for key, own in vars(self).items()})

    @property
    def cores(self) -> float:
        return self.cpu_seconds / self.seconds

    def has_every_round(self, shape: Shape) -> bool:
        """By the collector's own count, and by the values that have reached a filter."""
        due = shape.live * shape.ports * ERROR_COLUMNS * self.seconds / 60
        return not self.missed and abs(self.errors - due) <= EDGE_TOLERANCE * due


@dataclass(frozen=True)
class Site:
    shape: Shape
    host: Host
    switches: simulator.Fleet

    def read(self) -> Counts:
        status = self.host.status()
        ledger: list[Any] = status["ledger"]
        came_in = {stage.get("name"): stage["in"] for stage in ledger}
        return Counts(
            seconds=time.monotonic(),
            cpu_seconds=self.host.process.cpu_seconds(),
            simulator_cpu_seconds=self.switches.process.cpu_seconds(),
            values=status["polls"]["values"],
            requests=status["polls"]["requests"],
            written=sum(stage["out"] for stage in ledger if stage["stage"] == "output"),
            inventory=came_in.get(INVENTORY, 0),
            errors=came_in.get(ERRORS, 0),
            missed=sum(status["polls"]["missed"].values()),
            dropped=sum(sum(stage["dropped"].values()) for stage in ledger),
        )

    def drops(self) -> dict[str, int]:
        """By stage and reason."""
        return {
            f"{stage.get('name', stage['stage'])}: {reason}": count
            for stage in self.host.status()["ledger"]
            for reason, count in stage["dropped"].items()
        }

    def start(self) -> Counts:
        """From the apply of all agents at once, until each port of a live one has been read."""
        self.host.command("enable")
        before, cells = self.read(), self.shape.live * self.shape.ports * INVENTORY_COLUMNS
        self.host.apply(self.switches.without_monitor())
        while (so_far := self.read() - before).inventory < cells:
            if so_far.seconds > LONGEST_START_SECONDS:
                raise self.host.process.failure("never ended its first round")
            time.sleep(0.5)
        return so_far

    def watch(self, seconds: float) -> Counts:
        before = self.read()
        time.sleep(seconds)
        return self.read() - before


@contextmanager
def site(binary: Path, shape: Shape, output: str, seconds: float) -> Iterator[Site]:
    with (
        scratch() as folder,
        shape.simulate(binary, folder, LONGEST_START_SECONDS + seconds) as switches,
        trapline(binary, folder, output) as host,
    ):
        yield Site(shape, host, switches)
