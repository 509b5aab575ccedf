"""A Trapline host that writes every record to one file."""

import json
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from .process import PATIENCE_SECONDS, BenchError, Process, started

# For the nodes of a cluster.
KEY = secrets.token_hex(16)
OUTPUT = """
[outputs.records]
type = "file"
path = "records.jsonl"
max-size = "1000GiB"
alerts = false
"""


@dataclass(frozen=True)
class Host:
    binary: Path
    process: Process
    api: str
    traps: str
    token: str
    records: Path
    output: str

    def apply(self, toml: str) -> None:
        self.call("POST", "/v1/apply", toml.encode())

    def command(self, *arguments: str) -> None:
        """Runs a command of its own binary against it."""
        command: list[str | Path] = [self.binary, *arguments, f"--api=http://{self.api}"]
        folder = self.process.stdout.parent
        with started("command", command, folder, {"TRAPLINE_TOKEN": self.token}) as process:
            if process.child.wait(PATIENCE_SECONDS) != 0:
                raise process.failure("failed")

    def status(self) -> Any:
        return self.call("GET", "/v1/status")

    def backlog(self) -> Any:
        return self.status()["outputs"][0]

    def stop_collecting(self) -> None:
        """Deletes all but the output."""
        self.call("POST", "/v1/apply?prune=true", self.output.encode())

    def seconds_for(self, method: str, path: str, toml: bytes | None = None) -> float:
        began = time.monotonic()
        self.call(method, path, toml)
        return time.monotonic() - began

    def call(self, method: str, path: str, toml: bytes | None = None) -> Any:
        return json.loads(self.fetch(path, method, toml))

    def fetch(self, path: str, method: str = "GET", toml: bytes | None = None) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/toml"}
        with closing(HTTPConnection(self.api, timeout=PATIENCE_SECONDS)) as connection:
            connection.request(method, path, toml, headers)
            reply = connection.getresponse()
            if reply.status not in (200, 201):
                raise BenchError(f"{method} {path}: {reply.read().decode()}")
            return reply.read()


@contextmanager
def trapline(
    binary: Path, folder: Path, output: str = OUTPUT, flags: Sequence[str] = ()
) -> Iterator[Host]:
    data, token = folder / "data", secrets.token_hex(16)
    listeners = ["--api", "127.0.0.1:0", "--traps", "127.0.0.1:0", "--flight", "127.0.0.1:0"]
    command: list[str | Path] = [binary, "run", "--data-dir", data, *listeners, *flags]
    env = {"TRAPLINE_TOKEN": token} | ({"TRAPLINE_SECRET_KEY": KEY} if flags else {})
    with started("trapline", command, folder, env) as process:
        api = process.announced(r"API listening on http://(\S+)")
        traps = process.announced(r"traps listening on (\S+)")
        host = Host(binary, process, api, traps, token, data / "output/records.jsonl", output)
        if output:
            host.apply(output)
        yield host
