"""Prometheus's snmp_exporter, and the scrapes that make it poll."""

import json
import socket
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from itertools import chain, cycle
from pathlib import Path

from .efficiency import WARM_UP_SECONDS, Sample
from .peers import free_address
from .process import PATIENCE_SECONDS, BenchError, started
from .settings import AUTH_PASSWORD, COMMUNITY, PRIVACY_PASSWORD, USER

NAME = "snmp_exporter"
SCRAPERS = 4
# It sets the polled values apart from the exporter's account of the scrape.
PREFIX = "value"

V2C = {"version": 2, "auth": {"community": COMMUNITY}}
V3 = {
    "version": 3,
    "auth": {
        "security_level": "authPriv",
        "username": USER,
        "auth_protocol": "SHA256",
        "password": AUTH_PASSWORD,
        "priv_protocol": "AES",
        "priv_password": PRIVACY_PASSWORD,
    },
}


def metrics(types: Mapping[str, str], **keys: object) -> list[dict[str, object]]:
    """One for each object, given the type of each by its OID."""
    return [
        {"name": f"{PREFIX}{number}", "oid": oid, "type": kind, **keys}
        for number, (oid, kind) in enumerate(types.items())
    ]


@dataclass(frozen=True)
class Scraped:
    scrapes: int
    samples: int


def count_samples(body: bytes) -> int:
    return body.count(f"\n{PREFIX}".encode())


def scrape(address: str, targets: Sequence[str], deadline: float) -> list[int]:
    """One target after another, uncompressed and on one connection. Gives the samples of each."""
    samples, turns = [], cycle(targets)
    with closing(HTTPConnection(address, timeout=PATIENCE_SECONDS)) as connection:
        while time.monotonic() < deadline:
            connection.request("GET", f"/snmp?module=bench&target={next(turns)}")
            reply = connection.getresponse()
            body = reply.read()
            if reply.status != 200:
                raise BenchError(f"{NAME}: {body[:2000].decode(errors='replace')}")
            samples.append(count_samples(body))
    return samples


def listening(address: str) -> bool:
    host, _, port = address.partition(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def measure(
    folder: Path, module: Mapping[str, object], targets: Sequence[str], seconds: float
) -> tuple[Sample, Scraped]:
    """Scrapes as fast as it answers. The second counts the warm-up too."""
    address, config = free_address(socket.SOCK_STREAM), folder / "snmp.yml"
    config.write_text(json.dumps({"bench": module}))
    flags = [f"--config.file={config}", f"--web.listen-address={address}", "--log.level=error"]
    shares = [targets[first::SCRAPERS] for first in range(min(SCRAPERS, len(targets)))]

    def scrape_for(span: float) -> list[int]:
        deadline = time.monotonic() + span
        with ThreadPoolExecutor(SCRAPERS) as pool:
            return list(chain(*pool.map(lambda share: scrape(address, share, deadline), shares)))

    with started(NAME, ["prometheus-snmp-exporter", *flags], folder) as exporter:
        exporter.wait_until("listen", lambda: listening(address))
        warm_up = scrape_for(WARM_UP_SECONDS)
        began, cpu_before = time.monotonic(), exporter.cpu_seconds()
        samples = scrape_for(seconds)
        if not any(samples):
            raise exporter.failure("did too little to measure")
        cost = Sample(sum(samples), time.monotonic() - began, exporter.cpu_seconds() - cpu_before)
        return cost, Scraped(len(warm_up + samples), sum(warm_up + samples))
