"""A large fleet with dead agents and lost packets, and then with a storm of traps too."""

import time
import zlib
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import median, quantiles

from . import rounds, simulator, traps
from .host import Host, trapline
from .process import scratch
from .records import chunks, polls_in
from .report import Report
from .scale import EVERY, INTERVAL_SECONDS
from .settings import Settings

DEAD_PERCENT, LOSS_PERCENT = 30, 5
# One poll in 8,000 loses all its three attempts, and that costs the next round too.
TARGET_ROUNDS_PERCENT = 99.9
TARGET_API_MS = 100
ROUTES = ("/v1/status", "/v1/agents?limit=100")


@dataclass(frozen=True)
class Outcome:
    seen: rounds.Witnesses
    rounds_percent: float
    api_ms: list[float]
    traps_sent: float
    traps_written: float


def ask_api(host: Host, seconds: float) -> list[float]:
    waits: list[float] = []
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        waits += (1000 * host.seconds_for("GET", route) for route in ROUTES)
        time.sleep(0.2)
    return waits


def stagger(agent: bytes) -> float:
    """Seconds by which an agent's window is late, up to a half.

    Polls begin in groups. At the edge of a common window, one group would count for more than the
    target allows to be lost.
    """
    return zlib.crc32(agent) / 2**33


def run_once(settings: Settings, storm: bool) -> Outcome:
    live = sum(number % 100 >= DEAD_PERCENT for number in range(settings.agents))
    flags = [*simulator.V2C, f"--dead={DEAD_PERCENT}", f"--loss={LOSS_PERCENT}"]
    seconds = rounds.seconds_for(settings.rounds + 1, INTERVAL_SECONDS)
    binary = settings.binary
    with (
        scratch() as folder,
        simulator.agents(binary, folder, settings.agents, EVERY, seconds, flags) as fleet,
        trapline(binary, folder) as host,
        ExitStack() as stack,
    ):
        host.apply(fleet.document + traps.MONITOR)
        # After the first round, as many retries cross the start of the window as cross its end.
        opens = time.time() + INTERVAL_SECONDS
        closes = opens + settings.rounds * INTERVAL_SECONDS
        watch = rounds.Watch(host, fleet)
        if storm:
            strangers = [*simulator.V2C, f"--first={simulator.STRANGERS}"]
            senders = stack.enter_context(
                simulator.traps(
                    binary,
                    folder,
                    host.traps,
                    traps.SENDERS,
                    settings.trap_rate,
                    seconds,
                    strangers,
                )
            )
        api_ms = ask_api(host, seconds)
        sent = simulator.summary(senders)["sent"] if storm else 0
        seen = watch.end(live)
        polls = written = 0
        for lines in chunks(host.records):
            polls += sum(opens <= at - stagger(agent) < closes for agent, at in polls_in(lines))
            written += traps.count_traps(lines)
        percent = 100 * polls / (live * settings.rounds)
        return Outcome(seen, percent, api_ms, sent / seconds, written / seconds)


def run_case(settings: Settings, report: Report, storm: bool) -> None:
    report.heading(
        f"stress: {settings.agents:,} agents every {INTERVAL_SECONDS} s, {DEAD_PERCENT}% dead, "
        f"{LOSS_PERCENT}% of requests lost"
        + (f", {settings.trap_rate:,} traps a second" if storm else "")
    )
    runs = [run_once(settings, storm) for _ in range(settings.runs)]
    witnesses = [one.seen for one in runs]
    rounds.describe(report, witnesses)
    report.note("polls.missed counts the dead agents too; the other witnesses, only the live ones")
    report.row("records: rounds of the live agents, %", (one.rounds_percent for one in runs), 2)
    report.row("API: median, ms", (median(one.api_ms) for one in runs), 1)
    percentiles = (quantiles(one.api_ms, n=100, method="inclusive") for one in runs)
    report.row("API: 99th percentile, ms", (cuts[-1] for cuts in percentiles), 1)
    report.row("API: worst, ms", (max(one.api_ms) for one in runs), 1)
    if storm:
        report.row("traps sent a second", (one.traps_sent for one in runs))
        report.row("traps written a second", (one.traps_written for one in runs))
        sent = median(one.traps_sent for one in runs)
        report.target("the full storm was sent", sent >= 0.99 * settings.trap_rate)
    rounds.judge_lag(report, witnesses)
    report.target(
        f"every live agent, and {TARGET_ROUNDS_PERCENT}% of their rounds, in the output",
        all(one.written.least_per_agent > 0 for one in witnesses)
        and median(one.rounds_percent for one in runs) >= TARGET_ROUNDS_PERCENT,
    )
    worst = median(max(one.api_ms) for one in runs)
    report.target(f"the API's worst answer within {TARGET_API_MS} ms", worst <= TARGET_API_MS)


def run(settings: Settings, report: Report) -> None:
    run_case(settings, report, storm=False)
    run_case(settings, report, storm=True)
