"""The load: `trapline simulate`."""

import json
import subprocess
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from ipaddress import IPv4Address
from pathlib import Path

from .process import PATIENCE_SECONDS, Process, started
from .settings import AUTH_PASSWORD, COMMUNITY, PRIVACY_PASSWORD, USER

V2C = (f"--community={COMMUNITY}",)
OIDS = 10
FIRST = IPv4Address("127.1.0.1")
# Above the largest fleet.
STRANGERS = IPv4Address("127.64.0.1")


def v3(auth: str = "sha256") -> tuple[str, ...]:
    passwords = f"--auth-password={AUTH_PASSWORD}", f"--privacy-password={PRIVACY_PASSWORD}"
    return f"--user={USER}", f"--auth={auth}", "--privacy=aes128", *passwords


def engine_ids(count: int) -> list[str]:
    return [f"80007ed901{(FIRST + number).packed.hex()}" for number in range(count)]


def summary(process: Process) -> dict[str, int]:
    """Stops a simulator, and gives its account."""
    process.stop()
    account: dict[str, int] = json.loads(process.stdout.read_text())
    return account


@dataclass(frozen=True)
class Fleet:
    process: Process
    port: int
    document: str
    """TOML that polls ten OIDs of each agent."""

    def stop(self) -> dict[str, int]:
        """Gives what the agents saw."""
        return summary(self.process)

    def addresses(self) -> dict[str, str]:
        entries = tomllib.loads(self.document)["agents"]
        return {name: agent["address"] for name, agent in entries.items()}

    def oids(self) -> list[str]:
        return list(tomllib.loads(self.document)["monitors"]["simulated"]["get"])

    def without_monitor(self) -> str:
        """The credential and the agents."""
        credential = self.document.partition("[schedules.")[0]
        return credential + self.document[self.document.index("[agents.") :]

    def filtered(self, module: str) -> str:
        """The document, with this filter on its monitor."""
        return self.document.replace("on = [", f'filters = ["{module}"]\non = [', 1)


def agent_keys(number: int, port: int, rack: int) -> bytes:
    """Those of sim-NUMBER, with one more label."""
    return f"""
        address = "{FIRST + number - 1}:{port}"
        credential = "simulated"
        labels = {{ role = "simulated", rack = "{rack}" }}
    """.encode()


@contextmanager
def agents(
    binary: Path,
    folder: Path,
    count: int,
    every: str,
    seconds: float,
    flags: Sequence[str] = V2C,
    port: int = 0,
) -> Iterator[Fleet]:
    """Agents that last for `seconds`, and for as long again as a collector may take to start."""
    fleet = [str(binary), "simulate", "agents", f"--count={count}", *flags]
    lifetime = f"--seconds={int(seconds) + 3 * PATIENCE_SECONDS}"
    with started("agents", [*fleet, f"--port={port}", lifetime], folder) as process:
        port = int(process.announced(r"port (\d+)"))
        command = [*fleet, f"--port={port}", f"--every={every}", "--print-config"]
        yield Fleet(process, port, subprocess.check_output(command, text=True))


def traps(
    binary: Path,
    folder: Path,
    to: str,
    senders: int,
    rate: int,
    seconds: float,
    flags: Sequence[str] = V2C,
    name: str = "senders",
) -> AbstractContextManager[Process]:
    load = [
        f"--senders={senders}",
        f"--rate={rate}",
        f"--seconds={int(seconds) + PATIENCE_SECONDS}",
    ]
    command = [str(binary), "simulate", "traps", f"--to={to}", *flags, *load]
    return started(name, command, folder)
