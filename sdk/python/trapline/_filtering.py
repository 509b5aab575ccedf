"""Drives a filter over batches: the exports of wit/filter.wit and wit/computing.wit."""

import logging
import pickle
from itertools import groupby
from types import ModuleType

from wit_world.exports.computing import Grouping
from wit_world.exports.filtering import Input, NewFields, NewVarbinds, Verdict
from wit_world.imports.types import Description, Values

from ._host import configure, describe, guarded, load, refusing
from ._module import Filter, Poll, State
from ._output import Output
from ._row import Batch, Row, steady_micros
from ._timers import Timers
from ._verdict import Coded

# One call stays within the limit on time. Timers that are left over are already due, so the
# collector calls again at once.
TIMERS_PER_WAKE = 512
SCALAR = 0xFFFF_FFFF
HOOKS = ["sample", "trap", "failure", "recovery", "poll"]


class Exports:
    def __init__(self, main: ModuleType, name: str, version: str) -> None:
        own = self.filter = load(main, Filter, HOOKS)
        if own.accepts not in ("all", "values", "traps"):
            raise TypeError('accepts must be "all", "values" or "traps"')
        traits = {
            "values-only": own.accepts == "values",
            "traps-only": own.accepts == "traps",
            "needs-uptime": own.needs_uptime,
            "computes-values": own.computes_values,
            "holds-only-with-timer": own.holds_only_with_timer,
            "sees-table-rows": type(own).poll is not Filter.poll,
        }
        self.description = describe(own, name, version, traits)
        self.mark = f"python 1 {name} {own.state_version}\n".encode()
        # By the kind of row.
        self.hooks = {0: own.sample, 1: own.trap, 2: own.failure, 4: own.recovery}
        self.states: list[State | None] = []
        self.timers = Timers()

    def describe(self) -> Description:
        return self.description

    @refusing
    def configure(self, params: str) -> None:
        configure(self.filter, params)

    @refusing
    def names_after(self, names: list[str]) -> list[str] | None:
        return self.filter.names_after(names)

    @guarded
    def process(self, input: Input) -> Verdict:
        batch = Batch(input.rows, input.clock_offset)
        out = Output(self.timers, input.now, batch, False)
        self.each_row(batch, input.series, list(range(len(input.series))), out)
        return self.verdict(out)

    @guarded
    def process_polls(self, input: Input, grouping: Grouping) -> Verdict:
        batch = Batch(input.rows, input.clock_offset)
        out = Output(self.timers, input.now, batch, False)
        for _, of_poll in groupby(range(len(input.series)), grouping.polls.__getitem__):
            rows = list(of_poll)
            self.each_row(batch, input.series, rows, out)
            groups: dict[int, dict[str, Row]] = {}
            for row in (Row(batch, at) for at in rows if input.rows.kinds[at] == 0):
                cells = groups.setdefault(grouping.table_rows[row._at], {})
                cells.setdefault(row.name or row.oid or "", row)
            out._series, scalars = None, groups.pop(SCALAR, {})
            self.filter.poll(Poll(scalars, list(groups.values())), out)
        return self.verdict(out)

    @guarded
    def wake(self, now: int, closing: bool) -> Verdict:
        timers, out = self.timers, Output(self.timers, now, None, closing)
        # All are taken first, so that a timer that sets itself again cannot keep this call going.
        due: list[int] = []
        while timers.times and (closing or (timers.times[0] <= now and len(due) < TIMERS_PER_WAKE)):
            due.append(timers.series[0])
            timers.cancel(due[-1])
        for series in due:
            self.call_timer(series, out)
        return self.verdict(out)

    @guarded
    def retire(self, now: int, ended: list[int]) -> Verdict:
        out = Output(self.timers, now, None, True)
        for series in ended:
            if self.timers.cancel(series):
                self.call_timer(series, out)
            if series < len(self.states):
                self.states[series] = None
        return self.verdict(out)

    def snapshot(self) -> bytes | None:
        if self.filter.state_version is None:
            return None
        try:
            return self.mark + pickle.dumps((self.states, self.timers.series, self.timers.times))
        except Exception as error:
            logging.warning("the state cannot be carried over: %r", error)
            return None

    @refusing
    def restore(self, snapshot: bytes) -> None:
        if not snapshot.startswith(self.mark):
            raise ValueError("it is the state of another filter, language or state version")
        self.states, owners, times = pickle.loads(memoryview(snapshot)[len(self.mark) :])
        for series, time in zip(owners, times, strict=True):
            self.timers.set(series, time)

    def each_row(self, batch: Batch, all_series: list[int], rows: list[int], out: Output) -> None:
        hooks, kinds, timers = self.hooks, batch.columns.kinds, self.timers
        for at in rows:
            series, row = all_series[at], Row(batch, at)
            if timers.times and timers.is_due(series, steady_micros(row)):
                timers.cancel(series)
                self.call_timer(series, out)
            out._series, out._row = series, row
            hook = hooks.get(kinds[at])
            answer: object = hook(self.state(series), row, out) if hook else None
            if answer is True:
                raise TypeError("returning True passes nothing; call out.pass_row(row)")

    def state(self, series: int) -> State:
        states = self.states
        if series >= len(states):
            states += [None] * (series + 1 - len(states))
        state = states[series]
        if state is None:
            state = states[series] = {}
        return state

    def call_timer(self, series: int, out: Output) -> None:
        out._series, out._row = series, None
        self.filter.timer(self.state(series), out)

    def verdict(self, out: Output) -> Verdict:
        entries = out._entries
        fields, varbinds = entries.fields, entries.varbinds
        return Verdict(
            origins=entries.origins,
            entry_flags=entries.flags,
            values=column(entries.values),
            fields=NewFields(
                [field[0] for field in fields],
                [field[1] for field in fields],
                column([field[2] for field in fields]),
            ),
            varbinds=NewVarbinds(
                [varbind[0] for varbind in varbinds],
                [varbind[1] for varbind in varbinds],
                column([varbind[2] for varbind in varbinds]),
                [varbind[3] for varbind in varbinds],
            ),
            text=entries.text.decode(),
            bytes=bytes(entries.octets),
            wake_at=self.timers.times[0] if self.timers.times else None,
        )


def column(values: list[Coded]) -> Values:
    return Values(bytes([code for code, _ in values]), [bits for _, bits in values])
