"""The whole job beside snmp_exporter: one module on the same switches, in Prometheus's formats."""

import json
import time
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection

from . import exporter, walk
from .chart import Ratio
from .consumer import Consumer
from .efficiency import Sample
from .process import PATIENCE_SECONDS, BenchError, scratch
from .report import Report
from .settings import Settings
from .switches import REMOTE_WRITE, Shape, Site, site

SCRAPE_OUTPUT = '[outputs.records]\ntype = "scrape"\n'
TARGET_RATIO = 15
# Half a million samples a second from the 10,000 switches, as from 25,000 each minute.
ROUND_SECONDS = 20

# The shape of the module `if_mib`: each column of both tables, by index and with three labels.
LABELS = {
    "ifAlias": f"{walk.IF_X_ENTRY}.18",
    "ifDescr": f"{walk.IF_ENTRY}.2",
    "ifName": walk.IF_NAME,
}
MODULE = {
    "walk": ["1.3.6.1.2.1.2", "1.3.6.1.2.1.31.1.1"],
    "metrics": exporter.metrics(
        {oid: kind for oid, kind in walk.COLUMNS.items() if oid not in LABELS.values()},
        indexes=[{"labelname": "ifIndex", "type": "gauge"}],
        lookups=[
            {"labels": ["ifIndex"], "labelname": name, "oid": oid, "type": "DisplayString"}
            for name, oid in LABELS.items()
        ],
    ),
}
MONITOR = f"""
schedules.round.every = "{ROUND_SECONDS}s"
monitors.ports = {{ profiles = ["exporter/if_mib"], on = ["start", "round"] }}
"""


@dataclass(frozen=True)
class Job:
    cost: Sample
    requests: int

    def requests_for(self, samples: float) -> float:
        return self.requests * samples / self.cost.records


def scrape(one: Site, seconds: int) -> int:
    """Each target once a round, evenly spread, as Prometheus does."""
    targets = one.host.call("GET", "/v1/scrape/records/targets")
    names = [target["labels"]["__param_target"] for target in targets]
    samples, began = 0, time.monotonic()
    headers = {"Authorization": f"Bearer {one.host.token}"}
    with closing(HTTPConnection(one.host.api, timeout=PATIENCE_SECONDS)) as connection:
        for turn in range(len(names) * seconds // ROUND_SECONDS):
            time.sleep(max(0, began + turn * ROUND_SECONDS / len(names) - time.monotonic()))
            path = f"/v1/scrape/records?target={names[turn % len(names)]}"
            connection.request("GET", path, headers=headers)
            reply = connection.getresponse()
            body = reply.read()
            if reply.status != 200:
                raise BenchError(f"{path}: {body[:2000].decode(errors='replace')}")
            samples += exporter.count_samples(body)
    return samples


def ours(settings: Settings, shape: Shape, output: str) -> Job:
    with site(settings.binary, shape, output, 3 * ROUND_SECONDS) as one:
        file = one.host.process.stdout.with_name("snmp.yml")
        file.write_text(json.dumps({"if_mib": MODULE}))
        one.host.command("profile", "add", "exporter", str(file))
        one.host.apply(MONITOR + one.switches.without_monitor())
        time.sleep(1.5 * ROUND_SECONDS)
        before = one.read()
        scraped = scrape(one, ROUND_SECONDS) if output == SCRAPE_OUTPUT else None
        time.sleep(max(0, before.seconds + ROUND_SECONDS - time.monotonic()))
        span = one.read() - before
    samples = span.written if scraped is None else scraped
    return Job(Sample(samples, span.seconds, span.cpu_seconds), span.requests)


def peer(settings: Settings) -> tuple[Job, float]:
    """Also gives the samples of one switch."""
    with (
        scratch() as folder,
        Shape(walk.AGENTS).simulate(settings.binary, folder, settings.seconds) as switches,
    ):
        targets = list(switches.addresses().values())
        cost, all_ = exporter.measure(folder, MODULE | exporter.V2C, targets, settings.seconds)
        requests = switches.stop()["requests"] * cost.records // all_.samples
    return Job(cost, requests), all_.samples / all_.scrapes


def run(settings: Settings, report: Report) -> None:
    shape = Shape(settings.switches)
    report.heading(f"fleet-exporter: if_mib on {shape}, every {ROUND_SECONDS} s; one run")
    theirs, series = peer(settings)
    report.side_by_side(f"{exporter.NAME}: series of a switch", [series])
    report.side_by_side(f"{exporter.NAME}: samples per CPU-second", [theirs.cost.per_cpu_second])
    report.side_by_side(f"{exporter.NAME}: requests a poll", [theirs.requests_for(series)], 1)
    receiver = Consumer(lambda _: None)
    ways = {"remote write": receiver.output() + REMOTE_WRITE, "scrapes": SCRAPE_OUTPUT}
    with receiver.up():
        jobs = {way: ours(settings, shape, output) for way, output in ways.items()}
    for way, job in jobs.items():
        ratio = job.cost.per_cpu_second / theirs.cost.per_cpu_second
        polls = shape.switches * job.cost.seconds / ROUND_SECONDS
        report.side_by_side(f"{way}: series of a switch", [job.cost.records / polls])
        report.side_by_side(f"{way}: samples per CPU-second", [job.cost.per_cpu_second])
        report.side_by_side(f"{way}: ratio to {exporter.NAME}", [ratio], decimals=1)
        report.side_by_side(f"{way}: requests a poll", [job.requests_for(series)], decimals=1)
        report.target(f"{way}: {TARGET_RATIO}x {exporter.NAME}", ratio >= TARGET_RATIO)
        report.target(
            f"{way}: no more requests", job.requests_for(series) <= theirs.requests_for(series)
        )
        report.ratios.append(Ratio(f"if_mib, by {way}", exporter.NAME, ratio, TARGET_RATIO))
