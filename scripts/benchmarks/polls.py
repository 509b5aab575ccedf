"""Polled values for each CPU-second, beside collectd's SNMP plugin and snmp_exporter."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from . import exporter, peers, simulator
from .efficiency import Peer, Sample, compare, measure
from .host import trapline
from .records import count_values
from .report import Report
from .settings import Settings

AGENTS, INTERVAL_MS = 1_000, 50
FEW_AGENTS, FEW_INTERVAL_MS = 100, 10


def count_putval(lines: bytes) -> int:
    """A line ends in TIME:VALUE:VALUE and so on, with `nan` for one that was not read."""
    return lines.count(b":") - lines.count(b":nan")


@dataclass(frozen=True)
class Load:
    agents: int
    interval_ms: int
    v3: bool

    def fleet(
        self, settings: Settings, folder: Path, auth: str = "sha256"
    ) -> AbstractContextManager[simulator.Fleet]:
        flags = simulator.v3(auth) if self.v3 else simulator.V2C
        every = f"{self.interval_ms}ms"
        return simulator.agents(
            settings.binary, folder, self.agents, every, settings.seconds, flags
        )

    def ours(self, binary: Path, settings: Settings, folder: Path) -> Sample:
        with self.fleet(settings, folder) as fleet, trapline(binary, folder) as host:
            host.apply(fleet.document)
            return measure(host.process, host.records, settings.seconds, count_values)

    def collectd(self, settings: Settings, folder: Path) -> Sample:
        interval = self.interval_ms / 1000
        with (
            self.fleet(settings, folder, auth="sha1") as fleet,
            peers.collectd(folder, fleet.addresses(), fleet.oids(), interval, self.v3) as collectd,
        ):
            return measure(collectd, collectd.stdout, settings.seconds, count_putval)

    def snmp_exporter(self, settings: Settings, folder: Path) -> Sample:
        with self.fleet(settings, folder) as fleet:
            oids = fleet.oids()
            metrics = exporter.metrics({oid.rpartition(".")[0]: "gauge" for oid in oids})
            module = {"get": oids, "metrics": metrics} | (exporter.V3 if self.v3 else exporter.V2C)
            targets = list(fleet.addresses().values())
            return exporter.measure(folder, module, targets, settings.seconds)[0]

    def compare(self, settings: Settings, report: Report, target: float | None) -> None:
        """With no target, collectd is the only peer."""
        name, version = ("v3-polls", "v3") if self.v3 else ("polls", "v2c")
        report.heading(f"{name}: {self.agents:,} agents, ten OIDs every {self.interval_ms} ms")
        if self.v3 and not settings.baseline:
            report.note("collectd has no SHA-256, so it alone uses SHA-1")
        rivals = [Peer("collectd (SHA-1)" if self.v3 else "collectd", self.collectd, target)]
        if target is not None:
            rivals.append(Peer(exporter.NAME, self.snmp_exporter))
        work = f"{version} polls, {self.agents:,} agents"
        compare(settings, report, work, "values", self.ours, rivals)


def run(settings: Settings, report: Report) -> None:
    Load(min(AGENTS, settings.agents), INTERVAL_MS, v3=False).compare(settings, report, target=4)


def run_v3(settings: Settings, report: Report) -> None:
    agents = min(AGENTS, settings.agents)
    # With a thousand agents the peers all but stall, which says nothing of the cost of a poll.
    few = max(1, agents * FEW_AGENTS // AGENTS)
    Load(few, FEW_INTERVAL_MS, v3=True).compare(settings, report, target=3)
