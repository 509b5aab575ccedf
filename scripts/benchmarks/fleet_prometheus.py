"""The ready sets on a fleet of switches, by remote write and by scrapes, beside snmp_exporter."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from multiprocessing.pool import ThreadPool

from . import exporter, simulator, walk
from .consumer import Consumer
from .efficiency import Sample
from .fleet import MAX_REPLY_BYTES, PORTS
from .host import Host, trapline
from .process import PATIENCE_SECONDS, BenchError, scratch
from .report import Report
from .settings import Settings

SHAPE = [*simulator.V2C, f"--interfaces={PORTS}", f"--max-reply={MAX_REPLY_BYTES}"]
SCRAPE_OUTPUT = '[outputs.records]\ntype = "scrape"\n'
# The first round, and a minute in which each counter gets its first rate.
WARM_UP_SECONDS = 75
TARGET_KIBIBYTES, TARGET_RATIO = 60, 7


@dataclass(frozen=True)
class Outcome:
    steady: Sample
    peak_mebibytes: float
    missed_polls: int


def written(host: Host) -> int:
    """Without the records that the format skips."""
    stages = host.status()["ledger"]
    return int(next(stage["out"] for stage in stages if stage["stage"] == "output"))


def receive(host: Host, seconds: int) -> int:
    before = written(host)
    time.sleep(seconds)
    return written(host) - before


def scrape(host: Host, seconds: int) -> int:
    """Each target once a minute, evenly spread, as Prometheus does."""
    targets = host.call("GET", "/v1/scrape/records/targets")
    names = [target["labels"]["__param_target"] for target in targets]
    samples, began = 0, time.monotonic()
    headers = {"Authorization": f"Bearer {host.token}"}
    with closing(HTTPConnection(host.api, timeout=PATIENCE_SECONDS)) as connection:
        for turn in range(len(names) * seconds // 60):
            time.sleep(max(0, began + turn * 60 / len(names) - time.monotonic()))
            path = f"/v1/scrape/records?target={names[turn % len(names)]}"
            connection.request("GET", path, headers=headers)
            reply = connection.getresponse()
            body = reply.read()
            if reply.status != 200:
                raise BenchError(f"{path}: {body[:2000].decode(errors='replace')}")
            samples += body.count(b"\n") - body.count(b"# HELP ") * 2
    return samples


def ours(settings: Settings, output: str, consume: Callable[[Host, int], int]) -> Outcome:
    seconds = 60 * settings.minutes
    lifetime = WARM_UP_SECONDS + seconds
    with (
        scratch() as folder,
        simulator.agents(settings.binary, folder, settings.switches, "1m", lifetime, SHAPE) as on,
        trapline(settings.binary, folder, output) as host,
    ):
        host.command("enable")
        host.apply(on.without_monitor())
        time.sleep(WARM_UP_SECONDS)
        cpu_before = host.process.cpu_seconds()
        samples = consume(host, seconds)
        steady = Sample(samples, seconds, host.process.cpu_seconds() - cpu_before)
        missed = sum(host.status()["polls"]["missed"].values())
        return Outcome(steady, host.process.peak_mebibytes(), missed)


def peer(settings: Settings) -> Sample:
    """It walks the whole of both tables, which spreads the cost of its labels furthest."""
    with (
        scratch() as folder,
        simulator.agents(settings.binary, folder, walk.AGENTS, "1m", settings.seconds, SHAPE) as on,
    ):
        targets = list(on.addresses().values())
        return exporter.measure(folder, walk.EXPORTER_MODULE, targets, settings.seconds)


def run(settings: Settings, report: Report) -> None:
    report.heading(
        f"fleet-prometheus: the ready sets on {settings.switches:,} switches of {PORTS} ports, "
        f"{settings.minutes} min after the first; one run"
    )
    receiver = Consumer(lambda _: None)
    ways = {
        "remote write": (receiver.output() + 'format = "prometheus"\n', receive),
        "scrapes": (SCRAPE_OUTPUT, scrape),
    }
    with receiver.up(), ThreadPool(len(ways)) as threads:
        outcomes = threads.map(lambda way: ours(settings, *way), ways.values())
    theirs = peer(settings).per_cpu_second
    report.side_by_side(f"{exporter.NAME}: samples per CPU-second", [theirs])
    for way, outcome in zip(ways, outcomes, strict=True):
        steady, kibibytes = outcome.steady, 1024 * outcome.peak_mebibytes / settings.switches
        for label, figure, decimals in [
            ("samples a second", steady.records / steady.seconds, 0),
            ("cores", steady.cpu_seconds / steady.seconds, 2),
            ("samples per CPU-second", steady.per_cpu_second, 0),
            (f"ratio to {exporter.NAME}", steady.per_cpu_second / theirs, 1),
            ("peak memory an agent, KiB", kibibytes, 1),
            ("polls missed", outcome.missed_polls, 0),
        ]:
            report.side_by_side(f"{way}: {label}", [figure], decimals)
        report.target(
            f"{way}: at most {TARGET_KIBIBYTES} KiB an agent", kibibytes <= TARGET_KIBIBYTES
        )
        report.target(
            f"{way}: {TARGET_RATIO}x {exporter.NAME}",
            steady.per_cpu_second >= TARGET_RATIO * theirs,
        )
