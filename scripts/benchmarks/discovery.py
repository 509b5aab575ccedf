"""A scan of a large network beside polls, and a sync with a large inventory."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from . import rounds, simulator
from .host import Host, trapline
from .process import PATIENCE_SECONDS, BenchError, scratch
from .report import Report
from .settings import COMMUNITY, Settings

DEVICES, POLLED, RATE = 5_000, 10_000, 2_000
INTERVAL_SECONDS = 5
TARGET_SYNC_SECONDS = 5
# The devices take the last one.
CREDENTIALS = f"""
[credentials]
user = {{ version = "3", user = "scan", auth = {{ protocol = "sha256", password = "not-taken" }} }}
other = {{ version = "2c", community = "not-taken" }}
taken = {{ version = "2c", community = "{COMMUNITY}" }}
"""


@dataclass(frozen=True)
class Scan:
    found: int
    seconds: float
    rate: float
    """Of the datagrams that the simulator has counted."""
    polls: rounds.Witnesses


def wait_for_run(host: Host, patience: float) -> Any:
    """Gives the status of the source `s`."""
    deadline = time.monotonic() + patience
    while (status := host.call("GET", "/v1/sources/s/status"))["state"] == "running":
        if time.monotonic() > deadline:
            raise host.process.failure("never ended the run of its source")
        time.sleep(0.05)
    if status["state"] != "ok":
        raise BenchError(f"the source has failed: {status}")
    return status


def scan_once(settings: Settings, devices: int, prefix: int, rate: int) -> Scan:
    polled = min(POLLED, settings.agents)
    # A silent address gets two discoveries, and each community twice.
    patience = 2 * 6 * 2 ** (32 - prefix) / rate + PATIENCE_SECONDS
    every = f"{INTERVAL_SECONDS}s"
    with (
        scratch() as folder,
        scratch() as other_folder,
        simulator.agents(settings.binary, folder, polled, every, patience) as fleet,
        simulator.agents(settings.binary, other_folder, devices, every, patience) as network,
        trapline(settings.binary, folder) as host,
    ):
        host.apply(fleet.document)
        watch = rounds.Watch(host, fleet)
        host.apply(f"""{CREDENTIALS}
            [sources.s]
            type = "scan"
            networks = "{simulator.FIRST}/{prefix}"
            port = {network.port}
            credentials = ["user", "other", "taken"]
            rate = {rate}
        """)
        status = wait_for_run(host, patience)
        seen = network.stop()
        datagrams = seen["requests"] + seen["reports"] + seen["ignored"]
        seconds = status["seconds"]
        return Scan(status["created"], seconds, datagrams / seconds, watch.end(polled))


def run_scan(settings: Settings, report: Report) -> None:
    devices = max(1, min(DEVICES, settings.agents // 20))
    prefix = 32 - (12 * devices).bit_length()
    rate = max(20, RATE * devices // DEVICES)
    report.heading(
        f"scan: a /{prefix} with {devices:,} devices and three credentials, at {rate:,} requests "
        f"a second, while {min(POLLED, settings.agents):,} agents are polled"
    )
    runs = [scan_once(settings, devices, prefix, rate) for _ in range(settings.runs)]
    polls = [one.polls for one in runs]
    report.row("the scan, s", (one.seconds for one in runs), decimals=1)
    report.row("requests a second, as the devices count them", (one.rate for one in runs))
    report.row("devices found", (one.found for one in runs))
    rounds.describe(report, polls)
    report.target("within 10% of the rate", all(abs(one.rate / rate - 1) <= 0.1 for one in runs))
    report.target("each device found once", all(one.found == devices for one in runs))
    report.target(
        "no round missed in any run",
        all(
            one.polls.none_missed(int(one.seconds / INTERVAL_SECONDS) - 1, INTERVAL_SECONDS)
            for one in runs
        ),
    )
    rounds.judge_lag(report, polls)


@contextmanager
def serving(body: bytes) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any, **__: Any) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def target(number: int) -> dict[str, Any]:
    labels = {"name": f"sw{number}", "site": f"site-{number // 100}", "role": "switch"}
    return {"targets": [str(simulator.FIRST + number)], "labels": labels | {"credential": "taken"}}


def run_sync(settings: Settings, report: Report) -> None:
    report.heading(f"sync: {settings.agents:,} devices in a list of targets")
    body = json.dumps([target(number) for number in range(settings.agents)]).encode()
    with scratch() as folder, serving(body) as url, trapline(settings.binary, folder) as host:
        host.apply(f"""{CREDENTIALS}
            [sources.s]
            type = "http-sd"
            url = "{url}"
            credentials = ["user", "other", "taken"]
        """)
        first = wait_for_run(host, PATIENCE_SECONDS)
        revision, seconds = host.status()["revision"], []
        for _ in range(settings.runs):
            host.call("POST", "/v1/sources/s/run")
            seconds.append(wait_for_run(host, PATIENCE_SECONDS)["seconds"])
        report.row("the first, which adds all, s", [first["seconds"]], decimals=2)
        report.row("with no change, s", seconds, decimals=2)
        report.row("peak memory, MiB", [host.process.peak_mebibytes()])
        report.target("each device is an agent", first["created"] == settings.agents)
        report.target("no change makes no revision", host.status()["revision"] == revision)
        report.target(
            f"and takes under {TARGET_SYNC_SECONDS} s", max(seconds) < TARGET_SYNC_SECONDS
        )
