"""The command line."""

import argparse
import os
import platform
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from . import (
    alarms,
    archive,
    chart,
    cluster,
    discovery,
    filter_cost,
    fleet,
    fleet_exporter,
    fleet_outage,
    growth,
    idle,
    interval,
    monitors,
    noisy,
    outage,
    polls,
    profiles,
    scale,
    sets,
    soak,
    stress,
    swaps,
    training,
    trap_labels,
    traps,
    v3_start,
    walk,
    workers,
)
from .process import BenchError
from .report import Report
from .settings import ROOT, Settings

SCENARIOS: dict[str, Callable[[Settings, Report], None]] = {
    "fleet": fleet.run,
    "fleet-dead": fleet.run_dead,
    "fleet-growth": fleet.run_growth,
    "fleet-outage": fleet_outage.run,
    "fleet-exporter": fleet_exporter.run,
    "traps": traps.run,
    "polls": polls.run,
    "v3-traps": traps.run_v3,
    "v3-polls": polls.run_v3,
    "walk": walk.run,
    "scale": scale.run,
    "sets": sets.run,
    "monitors": monitors.run,
    "profiles": profiles.run,
    "stress": stress.run,
    "noisy": noisy.run,
    "trap-labels": trap_labels.run,
    "alarms": alarms.run,
    "growth": growth.run,
    "interval": interval.run,
    "workers": workers.run,
    "idle": idle.run,
    "filter": filter_cost.run,
    "swaps": swaps.run,
    "v3-start": v3_start.run,
    "outage": outage.run,
    "scan": discovery.run_scan,
    "sync": discovery.run_sync,
    "archive": archive.run,
    "cluster": cluster.run,
    "soak": soak.run,
}
# These need programs that scripts/setup installs.
WITH_PEERS = {"traps", "polls", "v3-traps", "v3-polls", "walk", "fleet-exporter"}
WITH_SERVERS = {"archive", "cluster"}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Measures Trapline beside its peers, on loopback. "
        "Exits with 1 if a target is missed, and with 2 if it could not measure.",
    )
    names = ", ".join(SCENARIOS)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"{names} (default: all)")
    parser.add_argument("--binary", type=Path, help="measure this one, and build none")
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="BINARY",
        help="another build, to compare with in sets, and in place of the peers",
    )
    parser.add_argument(
        "--train", action="store_true", help="only run the workload of scripts/build-tuned"
    )
    parser.add_argument(
        "--only", choices=fleet.WAYS, help="the one output of fleet and fleet-dead (default: each)"
    )
    parser.add_argument(
        "--ignore-label", metavar="KEY", help="a label that sets leaves out of its comparison"
    )
    for flag, default, meaning in [
        ("--runs", 3, "runs of each measurement"),
        ("--seconds", 10, "length of a run that is not counted in rounds"),
        ("--trap-rate", 100_000, "traps offered a second"),
        ("--archive-rate", 500_000, "traps sent a second in archive"),
        ("--agents", 100_000, "switches in fleet, agents in a large fleet, and alarms"),
        ("--switches", 10_000, "switches in sets, fleet-exporter and alarms; devices in profiles"),
        ("--minutes", 2, "minutes that are measured in fleet, sets and alarms"),
        ("--outage-minutes", 10, "length of the outage in fleet-outage"),
        ("--soak-minutes", 20, "length of soak"),
        ("--rounds", 6, "rounds in scale, profiles, stress and interval"),
    ]:
        text = f"{meaning} (default: {default})"
        parser.add_argument(flag, type=positive, default=default, metavar="N", help=text)
    recording = ROOT.parent / "shared/corpus/walks/cisco-c3750.snmprec"
    for flag, file, meaning in [
        (
            "--recording",
            recording,
            "the .snmprec file of the switch in walk (default: %(default)s)",
        ),
        ("--results", None, "merge the ratios to the peers into this JSON file"),
        ("--chart", None, "draw those ratios, with any others in --results, as SVG"),
    ]:
        parser.add_argument(flag, type=Path, default=file, metavar="FILE", help=meaning)
    arguments = parser.parse_args()
    for name in arguments.scenarios:
        if name not in SCENARIOS:
            parser.error(f"there is no scenario {name!r}; choose from {names}")
    return arguments


def build() -> Path:
    subprocess.run(["cargo", "build", "--workspace", "--release", "--locked"], cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/trapline"


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {next(models, platform.machine())}, Linux {platform.release()}"


def main() -> int:
    arguments = parse_arguments()
    # Unwinding stops the children.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # collectd opens a socket for each agent.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    os.environ["PATH"] += ":/usr/sbin"
    report = Report()
    try:
        names = [] if arguments.train else arguments.scenarios or list(SCENARIOS)
        if WITH_SERVERS & {*names} or (WITH_PEERS & {*names} and not arguments.baseline):
            subprocess.run([ROOT / "scripts/setup", "--bench"], check=True)
        settings = Settings(
            binary=(arguments.binary or build()).resolve(),
            baseline=arguments.baseline and arguments.baseline.resolve(),
            runs=arguments.runs,
            seconds=arguments.seconds,
            trap_rate=arguments.trap_rate,
            archive_rate=arguments.archive_rate,
            agents=arguments.agents,
            rounds=arguments.rounds,
            recording=arguments.recording.resolve(),
            soak_minutes=arguments.soak_minutes,
            switches=arguments.switches,
            minutes=arguments.minutes,
            outage_minutes=arguments.outage_minutes,
            only=arguments.only,
            ignored_label=arguments.ignore_label,
        )
        if arguments.train:
            training.run(settings)
            return 0
        print(f"{describe_machine()}. Median (least to most) of {settings.runs} runs.")
        for name in names:
            SCENARIOS[name](settings, report)
            # After each, so that a later failure loses nothing.
            chart.save(report.ratios, arguments.results, arguments.chart)
    except (BenchError, OSError, subprocess.SubprocessError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0 if report.all_met else 1
