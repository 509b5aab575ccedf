"""Walked values for each CPU-second, beside snmp_exporter."""

from contextlib import AbstractContextManager
from pathlib import Path

from . import exporter, simulator
from .efficiency import Peer, Sample, compare, measure
from .host import trapline
from .records import count_values
from .report import Report
from .settings import Settings

AGENTS, INTERVAL_MS = 100, 500
IF_ENTRY, IF_X_ENTRY = "1.3.6.1.2.1.2.2.1", "1.3.6.1.2.1.31.1.1.1"
IF_NAME = f"{IF_X_ENTRY}.1"
# The default of both collectors.
MAX_REPETITIONS = 25

# It takes the place of the simulator's own monitor.
MONITOR = f"""
[monitors.simulated]
walk = ["{IF_ENTRY}", "{IF_X_ENTRY}"]
index-labels = ["ifIndex"]
label-with = ["{IF_NAME}"]
on = ["simulated"]
"""

COLUMNS = (
    {f"{IF_ENTRY}.{column}": "gauge" for column in range(1, 23)}
    | {f"{IF_X_ENTRY}.{column}": "gauge" for column in range(1, 20)}
    | dict.fromkeys(
        [f"{IF_ENTRY}.2", f"{IF_ENTRY}.22", IF_NAME, f"{IF_X_ENTRY}.18"], "DisplayString"
    )
    | {f"{IF_ENTRY}.6": "PhysAddress48"}
)
EXPORTER_MODULE = exporter.V2C | {
    "walk": [IF_ENTRY, IF_X_ENTRY],
    "max_repetitions": MAX_REPETITIONS,
    "metrics": exporter.metrics(
        COLUMNS,
        indexes=[{"labelname": "ifIndex", "type": "gauge"}],
        lookups=[
            {"labels": ["ifIndex"], "labelname": "ifName", "oid": IF_NAME, "type": "DisplayString"}
        ],
    ),
}


def switches(settings: Settings, folder: Path) -> AbstractContextManager[simulator.Fleet]:
    count, every = min(AGENTS, settings.agents), f"{INTERVAL_MS}ms"
    flags = [*simulator.V2C, f"--recording={settings.recording}"]
    return simulator.agents(settings.binary, folder, count, every, settings.seconds, flags)


def ours(binary: Path, settings: Settings, folder: Path) -> Sample:
    with switches(settings, folder) as fleet, trapline(binary, folder) as host:
        before, _, rest = fleet.document.partition("[monitors.simulated]")
        agents = rest[rest.index("[agents.") :].replace(
            "\ncredential = ", f"\nmax-repetitions = {MAX_REPETITIONS}\ncredential = "
        )
        host.apply(before + MONITOR + agents)
        return measure(host.process, host.records, settings.seconds, count_values)


def peer(settings: Settings, folder: Path) -> Sample:
    with switches(settings, folder) as fleet:
        targets = list(fleet.addresses().values())
        return exporter.measure(folder, EXPORTER_MODULE, targets, settings.seconds)[0]


def run(settings: Settings, report: Report) -> None:
    report.heading(
        f"walk: ifTable and ifXTable of {min(AGENTS, settings.agents)} agents "
        f"that serve {settings.recording.name}"
    )
    if not settings.recording.exists():
        report.note(f"skipped: there is no {settings.recording}; name a file with --recording")
        return
    compare(settings, report, "table walks", "values", ours, [Peer(exporter.NAME, peer, 10)])
