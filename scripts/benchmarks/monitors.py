"""What monitors cost on the agents that they do not match."""

import time
from dataclasses import dataclass
from statistics import median

from . import simulator
from .host import Host, trapline
from .process import PATIENCE_SECONDS, scratch
from .records import follow
from .report import Report
from .settings import Settings

AGENTS, MONITORS_AN_AGENT = 1_000, 2
ADDED = 5
TARGET_APPLY_MS = 100
# The simulator's sysObjectID ends in 2, so one monitor serves every agent, and the others none.
PRODUCTS = "1.3.6.1.4.1.32473"


@dataclass(frozen=True)
class Cost:
    apply_ms: float
    start_seconds: float


def monitor(number: int) -> str:
    return f"""
        [monitors.product-{number}]
        match = {{ sys-object-id = ["{PRODUCTS}.{number}"] }}
        get = ["1.3.6.1.2.1.1.3.0"]
        on = ["start", "hourly"]
    """


def wait_for_all(host: Host, agents: int) -> None:
    if follow(host, agents, time.monotonic() + PATIENCE_SECONDS) < agents:
        raise host.process.failure("never came to poll every agent")


def add_agent(host: Host, number: int, port: int) -> float:
    """Gives the milliseconds until its first record is in the file."""
    keys = simulator.agent_keys(number, port, rack=0).decode()
    with host.records.open("rb") as file:
        file.seek(host.records.stat().st_size)
        written, began = b"", time.monotonic()
        host.apply(f"[agents.sim-{number}]{keys}")
        while f'"agent":"sim-{number}"'.encode() not in (written := written + file.read()):
            if time.monotonic() > began + PATIENCE_SECONDS:
                raise host.process.failure("never came to poll a new agent")
            time.sleep(0.001)
        return 1000 * (time.monotonic() - began)


def run_once(settings: Settings, agents: int, monitors: int) -> Cost:
    with (
        scratch() as folder,
        simulator.agents(settings.binary, folder, agents + ADDED, "1h", PATIENCE_SECONDS) as fleet,
    ):
        listed = fleet.without_monitor().partition(f"[agents.sim-{agents + 1}]")[0]
        document = "".join(monitor(2 + number) for number in range(monitors))
        with trapline(settings.binary, folder) as host:
            host.apply(f'{listed}[schedules.hourly]\nevery = "1h"\n{document}')
            wait_for_all(host, agents)
            applies = [add_agent(host, agents + 1 + turn, fleet.port) for turn in range(ADDED)]
            host.process.stop()
        host.records.unlink()
        began = time.monotonic()
        with trapline(settings.binary, folder, output="") as host:
            wait_for_all(host, agents + ADDED)
            return Cost(median(applies), time.monotonic() - began)


def measure(settings: Settings, report: Report, agents: int, monitors: int) -> Cost:
    runs = [run_once(settings, agents, monitors) for _ in range(settings.runs)]
    applies, starts = [one.apply_ms for one in runs], [one.start_seconds for one in runs]
    report.note(f"{agents:,} agents, {monitors:,} monitors")
    report.row("  one more agent, until it is polled, ms", applies, decimals=1)
    report.row("  a start, until all are polled, s", starts, decimals=2)
    return Cost(median(applies), median(starts))


def run(settings: Settings, report: Report) -> None:
    agents = min(AGENTS, settings.agents)
    monitors = MONITORS_AN_AGENT * agents
    report.heading("monitors: each has a `match`, and one of them serves the agents")
    usual = measure(settings, report, agents, monitors)
    fewer_monitors = measure(settings, report, agents, max(1, monitors // 10))
    more_agents = measure(settings, report, 10 * agents, monitors)
    report.target(f"one more agent within {TARGET_APPLY_MS} ms", usual.apply_ms < TARGET_APPLY_MS)
    for what, small, large in [("monitors", fewer_monitors, usual), ("agents", usual, more_agents)]:
        growth = max(large.apply_ms / small.apply_ms, large.start_seconds / small.start_seconds)
        report.target(f"ten times the {what} cost at most 10x ({growth:.1f}x)", growth <= 10)
