"""A storm of alarms, raised and then cleared, while a fleet is polled."""

import socket
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from . import rounds, simulator
from .host import OUTPUT, Host, trapline
from .process import scratch
from .report import Report
from .scale import EVERY, INTERVAL_SECONDS
from .settings import COMMUNITY, Settings

DOCUMENT = """
[outputs.alarms]
type = "file"
path = "alarms.jsonl"
max-size = "1000GiB"
monitors = ["port-down"]
alerts = false

[alarms.port-down]
message = "Port {index} of {agent} is down"
raise = { trap = "linkDown" }
clear = { trap = "linkUp" }
key = "ifIndex"
"""
# Encoded.
TRAP_OID = bytes([0x2B, 6, 1, 6, 3, 1, 1, 4, 1, 0])
LINK_DOWN, LINK_UP = (bytes([0x2B, 6, 1, 6, 3, 1, 1, 5, number]) for number in (3, 4))
IF_INDEX = bytes([0x2B, 6, 1, 2, 1, 2, 2, 1, 1, 0])


@dataclass(frozen=True)
class Outcome:
    witnesses: rounds.Witnesses
    raised: int
    cleared: int


def encoded(tag: int, *content: bytes) -> bytes:
    """BER, of less than 128 bytes."""
    return bytes([tag, sum(map(len, content))]) + b"".join(content)


def link_trap(trap: bytes, port: int) -> bytes:
    zero, index = encoded(2, b"\0"), encoded(2, port.to_bytes(port.bit_length() // 8 + 1))
    varbinds = [(TRAP_OID, encoded(6, trap)), (IF_INDEX, index)]
    listed = encoded(0x30, *(encoded(0x30, encoded(6, oid), value) for oid, value in varbinds))
    pdu = encoded(0xA7, zero, zero, zero, listed)
    return encoded(0x30, encoded(2, b"\1"), encoded(4, COMMUNITY.encode()), pdu)


def storm(host: Host, switches: int, traps: Iterable[bytes], seconds: float) -> None:
    """Each switch in its turn sends all of these."""
    datagrams, began = list(traps), time.monotonic()
    address, _, port = host.traps.rpartition(":")
    for number in range(switches):
        time.sleep(max(0.0, began + seconds * number / switches - time.monotonic()))
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
            sender.bind((str(simulator.FIRST + number), 0))
            for datagram in datagrams:
                sender.sendto(datagram, (address, int(port)))


def stand(host: Host, count: int) -> bool:
    return bool(host.call("GET", "/v1/alarms?limit=1")["total"] == count)


def run_once(settings: Settings, ports: int, seconds: float) -> Outcome:
    binary, switches = settings.binary, settings.switches
    with (
        scratch() as folder,
        simulator.agents(binary, folder, switches, EVERY, 2 * seconds) as fleet,
        trapline(binary, folder, OUTPUT + 'monitors = ["simulated"]\n') as host,
    ):
        host.apply(DOCUMENT)
        host.apply(fleet.document)
        watch = rounds.Watch(host, fleet)
        for trap, standing in (LINK_DOWN, switches * ports), (LINK_UP, 0):
            storm(host, switches, (link_trap(trap, port + 1) for port in range(ports)), seconds)
            host.process.wait_until(f"have {standing:,} alarms", partial(stand, host, standing))
        witnesses = watch.end(switches)
        records = host.records.with_name("alarms.jsonl").read_bytes()
    return Outcome(
        witnesses, records.count(b'"state":"raised"'), records.count(b'"state":"cleared"')
    )


def run(settings: Settings, report: Report) -> None:
    ports, seconds = max(1, settings.agents // settings.switches), settings.minutes * 30
    count = settings.switches * ports
    report.heading(
        f"alarms: {count:,} raised in {seconds} s and cleared in the next, "
        f"on {settings.switches:,} agents that are polled every {EVERY}"
    )
    runs = [run_once(settings, ports, seconds) for _ in range(settings.runs)]
    witnesses = [one.witnesses for one in runs]
    report.row("records: raised", (one.raised for one in runs))
    report.row("records: cleared", (one.cleared for one in runs))
    rounds.describe(report, witnesses)
    once = all(one.raised == one.cleared == count for one in runs)
    report.target("each alarm raised and cleared once", once)
    least = 2 * seconds // INTERVAL_SECONDS - 1
    on_time = all(one.none_missed(least, INTERVAL_SECONDS) for one in witnesses)
    report.target("no round missed in any run", on_time)
    rounds.judge_lag(report, witnesses)
