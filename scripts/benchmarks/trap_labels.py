"""What labels and a message add to the cost of a trap."""

from statistics import median

from . import simulator
from .efficiency import Sample
from .host import OUTPUT, trapline
from .process import scratch
from .report import Report
from .settings import Settings
from .traps import MONITOR, SENDERS, Load

TARGET = 1.3
SWITCH = (*simulator.V2C, "--interfaces=48")
# It runs once, so that the collector knows the names of the ports.
PORTS = """
[monitors.ports]
walk = ["ifOperStatus"]
label-with = ["ifName", "ifAlias"]
on = ["start"]
"""
WORDS = """
label-with = ["ifName", "ifAlias"]
severity = "major"
message = "{ifName} ({ifAlias}) on {agent} is {ifOperStatus}"
"""


def run_once(settings: Settings, keys: str) -> Sample:
    with (
        scratch() as folder,
        simulator.agents(settings.binary, folder, SENDERS, "1h", settings.seconds, SWITCH) as fleet,
        trapline(settings.binary, folder, OUTPUT + 'monitors = ["all"]\n') as host,
    ):
        host.apply(fleet.without_monitor() + PORTS + MONITOR + keys)
        host.process.wait_until("poll", lambda: host.status()["polls"]["answered"] >= SENDERS)
        load = Load(SENDERS, v3=False)
        sample = load.measure(settings, folder, host.process, host.traps, host.records)
        with host.records.open("rb") as lines:
            if (b'"ifName":' in lines.readline()) != bool(keys):
                raise host.process.failure("did not label the traps as it was told to")
        return sample


def run(settings: Settings, report: Report) -> None:
    report.heading(f"trap-labels: {settings.trap_rate:,} a second from {SENDERS:,} switches")
    runs = [[run_once(settings, keys) for keys in ("", WORDS)] for _ in range(settings.runs)]
    report.row("plain, traps a CPU-second", (plain.per_cpu_second for plain, _ in runs))
    report.row("with two labels and a message", (worded.per_cpu_second for _, worded in runs))
    costs = [plain.per_cpu_second / worded.per_cpu_second for plain, worded in runs]
    report.row("times the cost", costs, decimals=2)
    report.target(f"at most {TARGET} times the cost of a plain trap", median(costs) <= TARGET)
