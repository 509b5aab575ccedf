"""What an agent costs in a fleet a tenth as large, and in one ten times as large."""

import os
import time
from collections.abc import Iterator
from itertools import combinations
from statistics import median

from . import simulator
from .host import Host, trapline
from .process import scratch
from .records import count_in, count_values
from .report import Report
from .settings import Settings

INTERVAL_SECONDS = 60
# About 27 MiB; a document may have 64.
AGENTS_IN_A_PART = 250_000
EDITS = 20
TARGET_FACTOR = 1.5


def parts(document: str) -> Iterator[bytes]:
    """The first has all that is no agent."""
    rest, *agents = document.split("[agents.")
    yield rest.encode()
    for first in range(0, len(agents), AGENTS_IN_A_PART):
        yield "[agents.".join(["", *agents[first : first + AGENTS_IN_A_PART]]).encode()


def seconds_to_edit(host: Host, agents: int, port: int, rack: int) -> float:
    numbers = (1 + edit * agents // EDITS for edit in range(EDITS))
    return median(
        host.seconds_for(
            "PUT", f"/v1/agents/sim-{number}", simulator.agent_keys(number, port, rack)
        )
        for number in numbers
    )


def run_once(settings: Settings, agents: int) -> dict[str, float]:
    every = f"{INTERVAL_SECONDS}s"
    with (
        scratch() as folder,
        simulator.agents(settings.binary, folder, agents, every, settings.seconds) as fleet,
        trapline(settings.binary, folder) as host,
    ):
        process = host.process
        rest, *groups = parts(fleet.document)
        host.call("POST", "/v1/apply", rest)
        empty = process.resident_mebibytes()
        apply_seconds = sum(host.seconds_for("POST", "/v1/apply", part) for part in groups)
        process.wait_until("write records", lambda: host.backlog()["written_records"])
        time.sleep(2)
        start, cpu_before = host.records.stat().st_size, process.cpu_seconds()
        time.sleep(settings.seconds)
        end, cpu_seconds = host.records.stat().st_size, process.cpu_seconds() - cpu_before
        resident = process.resident_mebibytes()
        busy_edit = seconds_to_edit(host, agents, fleet.port, rack=1)
        # The same edits without the fleet's output, which shares the disk with their fsyncs.
        host.apply('schedules.simulated.every = "365d"')
        time.sleep(2)
        os.sync()
        quiet_edit = seconds_to_edit(host, agents, fleet.port, rack=2)
        polls = count_in(host.records, count_values, start, end) / simulator.OIDS
        due = agents * settings.seconds / INTERVAL_SECONDS
        if polls < due / 2:
            raise process.failure(f"wrote {polls:,.0f} polls where {due:,.0f} were due")
    return {
        "apply, µs an agent": 1e6 * apply_seconds / agents,
        "CPU, µs a poll": 1e6 * cpu_seconds / polls,
        "memory, bytes an agent": (resident - empty) * (1 << 20) / agents,
        "editing one agent, ms": 1000 * busy_edit,
        "editing one while none is polled, ms": 1000 * quiet_edit,
    }


def run(settings: Settings, report: Report) -> None:
    sizes = (max(1, settings.agents // 10), settings.agents, settings.agents * 10)
    report.heading(f"growth: {sizes[0]:,} to {sizes[-1]:,} agents every {INTERVAL_SECONDS} s")
    runs = [{size: run_once(settings, size) for size in sizes} for _ in range(settings.runs)]
    for cost in runs[0][sizes[0]]:
        by_size = {size: [run[size][cost] for run in runs] for size in sizes}
        for size, values in by_size.items():
            report.row(f"{cost}, among {size:,}", values, decimals=1)
        pairs = combinations(map(median, by_size.values()), 2)
        report.target(
            f"at most {TARGET_FACTOR} times that in any smaller fleet",
            all(larger <= TARGET_FACTOR * smaller for smaller, larger in pairs),
        )
