"""Five ready sets on switches: their requests, and beside another build their records."""

import multiprocessing
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

from . import same_records, simulator
from .host import Host, trapline
from .process import PATIENCE_SECONDS, scratch
from .records import chunks
from .report import Report
from .settings import Settings
from .switches import MAX_REPLY_BYTES, PORTS

# Those that every release has, so that two builds give the same records.
SETS = ["system", "traps", "interfaces", "host-resources", "ups"]
# Longer than a request's timeout.
QUIET_SECONDS = 3
EXAMPLES = 5

TARGET_KIBIBYTES = 40
TARGET_FIRST_REQUESTS, TARGET_STEADY_REQUESTS = 25, 10
TARGET_CPU_RATIO = 0.6
# Each collector polls for a moment beyond its last minute.
RECORD_COUNT_TOLERANCE = 0.05


@dataclass(frozen=True)
class Outcome:
    idle_mebibytes: float
    peak_mebibytes: float
    first_seconds: float
    first_requests: int
    first_cpu_seconds: float
    steady_requests: float
    steady_cpu_seconds: float
    cpu_seconds: float
    missed_polls: int
    simulator_drops: int


@dataclass(frozen=True)
class Site:
    """A collector, and the switches that it alone polls."""

    host: Host
    switches: simulator.Fleet
    request_log: Path

    def prepare(self) -> None:
        """Schedules wait until the first round is over, so that it is counted alone."""
        self.host.command("enable", *SETS)
        names = (item["name"] for item in self.host.call("GET", "/v1/schedules")["items"])
        self.host.apply("".join(f'schedules.{name}.every = "365d"\n' for name in names))

    def wait_until_quiet(self) -> float:
        """Until nothing more is asked or written. Gives the time of the last activity."""
        self.host.process.wait_until("poll", lambda: self.request_log.stat().st_size)
        self.host.process.wait_until("write records", self.host.records.exists)
        sizes: list[int] = []
        began = changed = time.monotonic()
        while (now := time.monotonic()) < changed + QUIET_SECONDS:
            if now > began + 5 * PATIENCE_SECONDS:
                raise self.host.process.failure("never ended its first round")
            latest = [file.stat().st_size for file in (self.request_log, self.host.records)]
            if latest != sizes:
                sizes, changed = latest, now
            time.sleep(0.1)
        return changed

    def requests_between(self, start: float, end: float) -> int:
        lines = (line for chunk in chunks(self.request_log) for line in chunk.splitlines())
        return sum(start <= int(line.partition(b" ")[0]) / 1e6 < end for line in lines)

    def measure(self, minutes: int) -> Outcome:
        process = self.host.process
        idle, cpu_idle, began = (
            process.resident_mebibytes(),
            process.cpu_seconds(),
            time.monotonic(),
        )
        self.host.apply(self.switches.without_monitor())
        first_seconds = self.wait_until_quiet() - began
        first_end, cpu_first = time.time(), process.cpu_seconds()

        self.host.command("enable", "--replace", *SETS)
        # A change may take a second to come into effect.
        time.sleep(1)
        start, cpu_start = time.time(), process.cpu_seconds()
        time.sleep(60 * minutes)
        cpu_end, peak, status = process.cpu_seconds(), process.peak_mebibytes(), self.host.status()
        # The polls that are under way end meanwhile.
        time.sleep(1)
        process.stop()
        drops = self.switches.stop()["kernel_drops"]
        return Outcome(
            idle_mebibytes=idle,
            peak_mebibytes=peak,
            first_seconds=first_seconds,
            first_requests=self.requests_between(0, first_end),
            first_cpu_seconds=cpu_first - cpu_idle,
            steady_requests=self.requests_between(start, start + 60 * minutes) / minutes,
            steady_cpu_seconds=(cpu_end - cpu_start) / minutes,
            cpu_seconds=cpu_end - cpu_idle,
            missed_polls=sum(status["polls"]["missed"].values()),
            simulator_drops=drops,
        )


@contextmanager
def site(settings: Settings, binary: Path) -> Iterator[Site]:
    with scratch() as folder:
        log, seconds = folder / "requests.log", 60 * settings.minutes + 5 * PATIENCE_SECONDS
        shape = [f"--interfaces={PORTS}", f"--max-reply={MAX_REPLY_BYTES}"]
        flags = [*simulator.V2C, *shape, f"--log={log}"]
        with (
            simulator.agents(
                settings.binary, folder, settings.switches, "1m", seconds, flags
            ) as on,
            trapline(binary, folder) as host,
        ):
            yield Site(host, on, log)


def figures(one: Outcome, switches: int) -> dict[str, float]:
    added = one.peak_mebibytes - one.idle_mebibytes
    return {
        "peak memory, MiB": one.peak_mebibytes,
        "peak memory an agent, KiB": 1024 * one.peak_mebibytes / switches,
        "the same without the idle collector's, KiB": 1024 * added / switches,
        "first round: requests an agent": one.first_requests / switches,
        "first round: length, s": one.first_seconds,
        "first round: CPU time, s": one.first_cpu_seconds,
        "steady minute: requests an agent": one.steady_requests / switches,
        "steady minute: CPU time, s": one.steady_cpu_seconds,
        "CPU time in all, s": one.cpu_seconds,
        "polls missed": one.missed_polls,
        "requests that the simulator dropped": one.simulator_drops,
    }


def compare_records(report: Report, files: Sequence[Path], label: str | None) -> None:
    with multiprocessing.get_context("fork").Pool(len(files)) as pool:
        ours, theirs = pool.map(partial(same_records.digest, label=label), files)
        report.side_by_side("records", [ours.records, theirs.records])
        differing = same_records.differing_agents(ours, theirs)
        if differing:
            report.note(f"the records of {len(differing):,} agents differ; of the first:")
            left, right = pool.map(
                partial(same_records.records_of, differing[0], label=label), files
            )
            for name, surplus in [("this build", left - right), ("the baseline", right - left)]:
                report.note(f"{surplus.total():,} from {name} alone")
                for text in sorted(surplus)[:EXAMPLES]:
                    report.note(f"  {text.decode()}")
    as_many = abs(ours.records - theirs.records) <= RECORD_COUNT_TOLERANCE * theirs.records
    report.target("the same records as the baseline", as_many and not differing)


def run(settings: Settings, report: Report) -> None:
    switches = settings.switches
    report.heading(
        f"sets: five ready sets on {switches:,} switches of {PORTS} ports, "
        f"the first round and {settings.minutes} min; one run"
    )
    with ExitStack() as stack:
        sites = [stack.enter_context(site(settings, one)) for one in settings.builds()]
        # At the same time, so that a slow spell of the machine falls on both.
        with ThreadPool(len(sites)) as threads:
            threads.map(Site.prepare, sites)
            outcomes = threads.map(partial(Site.measure, minutes=settings.minutes), sites)
        columns = [figures(one, switches) for one in outcomes]
        if settings.baseline:
            report.note(f"{'':<56}{'this build':>12}{'baseline':>12}{'ratio':>8}")
        for label in columns[0]:
            report.side_by_side(label, [column[label] for column in columns], decimals=1)
        if settings.baseline:
            compare_records(report, [one.host.records for one in sites], settings.ignored_label)
    ours = outcomes[0]
    report.target(
        f"at most {TARGET_KIBIBYTES} KiB an agent",
        1024 * ours.peak_mebibytes <= TARGET_KIBIBYTES * switches,
    )
    for name, requests, most in [
        ("the first round", ours.first_requests, TARGET_FIRST_REQUESTS),
        ("a steady minute", ours.steady_requests, TARGET_STEADY_REQUESTS),
    ]:
        report.target(f"at most {most} requests an agent in {name}", requests <= most * switches)
    if settings.baseline:
        report.target(
            f"at most {TARGET_CPU_RATIO} of the baseline's CPU time",
            ours.cpu_seconds <= TARGET_CPU_RATIO * outcomes[1].cpu_seconds,
        )
