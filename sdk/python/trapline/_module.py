"""What a module's author implements."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ._output import Output
from ._row import Row

State = dict[str, Any]
"""What is kept for one series: one variable of one agent, one trap OID of one sender, or the polls
of one agent as a whole. It starts empty, and is freed when the series ends."""


@dataclass(slots=True)
class Poll:
    """The values of one poll of one agent, each under its name."""

    scalars: dict[str, Row]
    """Those that are in no table."""
    table_rows: list[dict[str, Row]]
    """The others, by their index."""


class Module:
    about: str = ""
    """One sentence for people."""
    parameters: Mapping[str, Mapping[str, Any]] = {}
    """The JSON Schema of each. One with no `default` is required. The type `duration` takes text
    such as "5m", and gives seconds."""
    params: dict[str, Any]
    """Their values, from `start` on."""

    def start(self) -> None:
        """Called once, first. Raise `ValueError` to refuse the parameters."""


class Filter(Module):
    """Decides which rows are news. A row that it does not pass is dropped."""

    state_version: int | None = None
    """With it, states and timers go on in the next version that has the same number. They may hold
    whatever `pickle` takes."""
    accepts: Literal["all", "values", "traps"] = "all"
    """The monitors that may use it."""
    needs_uptime: bool = False
    """Has sysUpTime read with each poll, for `Row.restarted`."""
    computes_values: bool = False
    """When it fails, raw values are dropped, and not passed."""
    holds_only_with_timer: bool = False
    """It holds nothing back while no timer is set, so the collector need not keep the informs that
    it drops."""

    def sample(self, state: State, row: Row, out: Output) -> None:
        """A polled value. By default it passes."""
        out.pass_row(row)

    def trap(self, state: State, row: Row, out: Output) -> None:
        """A trap or an inform. By default it passes."""
        out.pass_row(row)

    def failure(self, state: State, row: Row, out: Output) -> None:
        """A failed poll or variable, with the field `reason`. By default it is dropped; if passed,
        it becomes an `unreachable` record."""

    def recovery(self, state: State, row: Row, out: Output) -> None:
        """A copy of the first value after a failed poll, in that poll's series. By default it is
        dropped."""

    def timer(self, state: State, out: Output) -> None:
        """The series' timer is due, or the series is ending with its timer set."""

    def poll(self, poll: Poll, out: Output) -> None:
        """A whole poll, after each value has been through `sample`."""

    def names_after(self, names: list[str]) -> list[str] | None:
        """The names of the values that leave, given those that come in. Raise `ValueError` to
        refuse the configuration."""
        return None


class Formatter(Module):
    """Turns records into bytes."""

    content_type: str = "text/plain; charset=utf-8"
    header: str | bytes = b""
    """What comes before the first record of a body."""
    footer: str | bytes = b""
    """What comes after the last."""
    http_headers: Mapping[str, str] = {}
    """Further headers of an HTTP request."""
    content_encoding: str | None = None
    """With it, each whole body goes through `encode`."""
    metrics: bool = False
    """It writes time series, so its output takes every value by default."""

    def format(self, record: Row, id: str) -> str | bytes | None:
        """Gives a record's bytes, which must depend on it alone, or None to skip it."""
        raise NotImplementedError

    def encode(self, body: bytes) -> bytes:
        return body


class Rejected(Exception):
    """Raised by `format` for a record that the format cannot hold. The other records go on."""
