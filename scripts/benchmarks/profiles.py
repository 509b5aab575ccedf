"""What libraries of profiles cost beyond the profiles that devices get."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from . import simulator
from .host import Host, trapline
from .process import PATIENCE_SECONDS, BenchError, scratch
from .report import Report
from .settings import ROOT, Settings

CORPUS = ROOT.parent / "shared/corpus"
LIBRARIES = ("datadog", "kentik", "snmp-exporter")
# Those of snmp_exporter match no device, and are only loaded.
MATCHING = ("datadog", "kentik")
ROUND_SECONDS = 20
TARGET_RATIO = 1.1


@dataclass(frozen=True)
class Cost:
    idle_mebibytes: float
    fleet_mebibytes: float
    cpu_seconds: float
    values: int


def wait_for_first_round(host: Host, agents: int) -> None:
    def is_over() -> bool:
        status = host.status()
        polls = status["polls"]
        return bool(status["agents"]["up"] == agents and not polls["in_flight"] + polls["waiting"])

    deadline = time.monotonic() + 5 * PATIENCE_SECONDS
    while not is_over():
        if time.monotonic() > deadline:
            raise host.process.failure("never ended its first round")
        time.sleep(0.5)


def run_once(settings: Settings, loaded: Sequence[str]) -> Cost:
    recordings = sorted([*(CORPUS / "walks").iterdir(), *(CORPUS / "devices").iterdir()])
    flags = [*simulator.V2C, *(f"--recording={file}" for file in recordings)]
    seconds = settings.rounds * ROUND_SECONDS
    with (
        scratch() as folder,
        simulator.agents(
            settings.binary, folder, settings.switches, "1m", seconds + 5 * PATIENCE_SECONDS, flags
        ) as fleet,
        trapline(settings.binary, folder) as host,
    ):
        for library in loaded:
            host.command("profile", "add", library, str(CORPUS / "profiles" / library))
        # Their monitors choose no agent, so the devices get the same profiles in both runs.
        for library in (one for one in loaded if one in MATCHING):
            keys = f'profiles = ["{library}"], select = {{ role = "none" }}, on = ["start"]'
            host.apply(f"monitors.{library} = {{ {keys} }}")
        host.command("enable", "devices")
        host.apply('schedules.devices-often.every = "365d"')
        time.sleep(2)
        idle, cpu = host.process.resident_mebibytes(), host.process.cpu_seconds()
        host.apply(fleet.without_monitor())
        wait_for_first_round(host, settings.switches)
        host.apply(f'schedules.devices-often.every = "{ROUND_SECONDS}s"')
        time.sleep(seconds)
        return Cost(
            idle_mebibytes=idle,
            fleet_mebibytes=host.process.resident_mebibytes() - idle,
            cpu_seconds=host.process.cpu_seconds() - cpu,
            values=host.status()["polls"]["values"],
        )


def run(settings: Settings, report: Report) -> None:
    if not (CORPUS / "profiles").is_dir():
        raise BenchError(f"profiles needs the recordings and libraries in {CORPUS}")
    report.heading(f"profiles: {settings.switches:,} devices of 25 kinds, with the set `devices`")
    pairs = [(run_once(settings, ()), run_once(settings, LIBRARIES)) for _ in range(settings.runs)]
    alone, with_all = [one for one, _ in pairs], [other for _, other in pairs]
    for title, runs in [("`standard` alone", alone), ("with three more libraries", with_all)]:
        report.note(title)
        report.row("  memory with no agent, MiB", (one.idle_mebibytes for one in runs))
        report.row("  memory beyond that, MiB", (one.fleet_mebibytes for one in runs))
        report.row("  CPU-seconds", (one.cpu_seconds for one in runs), decimals=1)
        report.row("  values read", (one.values for one in runs))
    times = (b.cpu_seconds / b.values / (a.cpu_seconds / a.values) for a, b in pairs)
    memories = (b.fleet_mebibytes / a.fleet_mebibytes for a, b in pairs)
    for what, ratio in [("time for each value", median(times)), ("memory", median(memories))]:
        report.target(f"at most {TARGET_RATIO}x the {what} ({ratio:.2f}x)", ratio <= TARGET_RATIO)
