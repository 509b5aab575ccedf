"""Traps for each CPU-second, beside snmptrapd."""

from dataclasses import dataclass
from pathlib import Path

from . import peers, simulator
from .efficiency import Peer, Sample, compare, measure
from .host import trapline
from .process import Process
from .report import Report
from .settings import AUTH_PASSWORD, COMMUNITY, PRIVACY_PASSWORD, USER, Settings

SENDERS = 1_000
FEW_SENDERS = 10

V2C_CREDENTIAL = f"""
[credentials.bench]
version = "2c"
community = "{COMMUNITY}"
"""
V3_CREDENTIAL = f"""
[credentials.bench]
version = "3"
user = "{USER}"
auth = {{ protocol = "sha256", password = "{AUTH_PASSWORD}" }}
privacy = {{ protocol = "aes128", password = "{PRIVACY_PASSWORD}" }}
"""
# The limit is never reached, so every trap crosses the filter and is written.
MONITOR = """
[trap-monitors.all]
filters = [{ use = "batching-limit", params = { max = 1000000, per = "1s", mode = "batch" } }]
"""
DOCUMENT = V2C_CREDENTIAL + MONITOR

# The last varbind of each trap, so only a record that has them all is counted.
TRAP_NUMBER = b"1.3.6.1.4.1.32473.1.0"


def count_traps(lines: bytes) -> int:
    # Not where a message repeats it.
    return lines.count(TRAP_NUMBER) - lines.count(TRAP_NUMBER + b"=")


@dataclass(frozen=True)
class Load:
    senders: int
    v3: bool

    def measure(
        self, settings: Settings, folder: Path, collector: Process, to: str, output: Path
    ) -> Sample:
        flags = simulator.v3() if self.v3 else simulator.V2C
        with simulator.traps(
            settings.binary, folder, to, self.senders, settings.trap_rate, settings.seconds, flags
        ):
            return measure(collector, output, settings.seconds, count_traps)

    def ours(self, binary: Path, settings: Settings, folder: Path) -> Sample:
        with trapline(binary, folder) as host:
            host.apply((V3_CREDENTIAL if self.v3 else V2C_CREDENTIAL) + MONITOR)
            return self.measure(settings, folder, host.process, host.traps, host.records)

    def snmptrapd(self, settings: Settings, folder: Path) -> Sample:
        address, log = peers.free_address(), folder / "traps.log"
        engine_ids = simulator.engine_ids(self.senders) if self.v3 else []
        with peers.snmptrapd(folder, address, log, engine_ids) as snmptrapd:
            return self.measure(settings, folder, snmptrapd, address, log)

    def compare(self, settings: Settings, report: Report, target: float | None) -> None:
        name, version = ("v3-traps", "v3") if self.v3 else ("traps", "v2c")
        report.heading(
            f"{name}: {settings.trap_rate:,} a second offered by {self.senders:,} senders"
        )
        work = f"{version} traps, {self.senders:,} senders"
        peer = Peer("snmptrapd", self.snmptrapd, target)
        compare(settings, report, work, "traps", self.ours, [peer])


def run(settings: Settings, report: Report) -> None:
    Load(SENDERS, v3=False).compare(settings, report, target=10)


def run_v3(settings: Settings, report: Report) -> None:
    Load(SENDERS, v3=True).compare(settings, report, target=5)
    # net-snmp searches a list of users, with one for each sender, so many senders flatter us.
    Load(FEW_SENDERS, v3=True).compare(settings, report, target=None)
