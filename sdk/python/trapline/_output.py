"""Where a filter says what goes on."""

from collections.abc import Iterable, Mapping
from typing import TypedDict, Unpack

from ._row import Batch, Row, Type, Value, Varbind, steady_micros
from ._timers import Timers
from ._verdict import EVENT, NEW_RECORD, NO_RECORD, Entries

# About a century, which keeps a deadline within 64 bits.
LONGEST_TIMER = 3e9


class Changes(TypedDict, total=False):
    """What to change in a record on its way out."""

    value: Value
    """Replaces the value."""
    type: Type
    """Another type for that value, such as `gauge32`."""
    name: str
    """Of that value: up to 128 ASCII letters, digits and `_-.:`."""
    unit: str
    """Of that value, in UCUM, such as `By/s` or `%`."""
    fields: Mapping[str, Value]
    """To add, with names like `my_field`."""
    varbinds: Iterable[Varbind]
    """Replaces those of a trap."""
    had_previous: bool
    """Whether the series had a value before this one."""
    event: bool
    """Whether to raise the filter's event, as it does by default."""


class Output:
    def __init__(self, timers: Timers, now: int, batch: Batch | None, is_ending: bool) -> None:
        self.is_ending = is_ending
        """Whether it is the series' last call. Its timer may be early, and cannot be set again."""
        self._timers = timers
        self._now = now
        self._batch = batch
        self._entries = Entries()
        # Those at hand. In `poll` there is no series, and in a timer no row.
        self._series: int | None = None
        self._row: Row | None = None

    @property
    def now(self) -> float:
        """The present, on the clock of `Row.steady_time`."""
        return self._now / 1e6

    def pass_row(self, row: Row, **changes: Unpack[Changes]) -> None:
        """Passes a row, and raises the filter's event. One row may be passed up to 16 times."""
        if not isinstance(row, Row) or row._batch is not self._batch:
            raise TypeError("pass_row takes a row of this call; to give a record later, use add")
        self._entries.add(row._at, EVENT, **changes)

    def add(self, **changes: Unpack[Changes]) -> None:
        """Adds a record to the series, at the present time, and raises the filter's event.

        It has the series' agent, OID and labels, and only the value, varbinds and fields that it
        is given.
        """
        self._entries.add(self._own_series(), NEW_RECORD | EVENT, **changes)

    def raise_event(self) -> None:
        """Raises the filter's event, and gives no record."""
        if self._row:
            self._entries.add(self._row._at, EVENT | NO_RECORD)
        else:
            self._entries.add(self._own_series(), NEW_RECORD | EVENT | NO_RECORD)

    def set_timer(self, seconds: float) -> None:
        """Has `timer` called once, so long after the row arrived or, in a timer, after now.

        A series has one timer, so this replaces any that is set.
        """
        if not seconds >= 0:
            raise ValueError(f"a timer takes a number of seconds, not {seconds}")
        if not self.is_ending:
            start = steady_micros(self._row) if self._row else self._now
            self._timers.set(self._own_series(), start + round(min(seconds, LONGEST_TIMER) * 1e6))

    def cancel_timer(self) -> None:
        self._timers.cancel(self._own_series())

    def _own_series(self) -> int:
        if self._series is None:
            raise TypeError("a poll has many series; use pass_row there")
        return self._series
