"""One row of a batch. Nothing is read until it is asked for."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from datetime import datetime, timedelta
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal, NamedTuple, NoReturn, get_args

if TYPE_CHECKING:
    from wit_world.imports import types

Value = int | float | str | bytes | None
Type = Literal[
    "null",
    "integer",
    "counter32",
    "counter64",
    "gauge32",
    "timeticks",
    "float",
    "string",
    "bytes",
    "oid",
    "ip",
    "boolean",
]

TYPES: dict[int, Type] = dict(enumerate(get_args(Type)))
NULL, INTEGER, COUNTER32, COUNTER64, GAUGE32, TIMETICKS = range(6)
FLOAT, STRING, BYTES, OID, IP, BOOLEAN = range(6, 12)
KINDS = dict(enumerate(["value", "trap", "unreachable", "alert", "value", "alarm"]))
HAS_PREVIOUS_FLAG, HAD_PREVIOUS, RESTARTED, ENDED, COUNTER = 1, 2, 4, 8, 16
DOUBLE = struct.Struct("<d")
EPOCH = datetime(1970, 1, 1)


class Varbind(NamedTuple):
    """A variable of a trap. To make one, give the first two."""

    oid: str
    value: Value
    type: Type | None = None
    name: str | None = None
    # It hides the method of a tuple, to be spelt as it is in a record.
    index: str | None = None  # type: ignore[assignment]
    display: str | None = None
    raw: bytes | None = None
    """A string as the device sent it, where that was not UTF-8."""


class Batch:
    def __init__(self, columns: types.Batch, clock_offset: int) -> None:
        self.columns = columns
        self.clock_offset = clock_offset
        # Spans count bytes, not characters.
        self._utf8 = columns.text.encode()
        self._labels: dict[int, Mapping[str, str]] = {}

    def text(self, span: int) -> str:
        start = span >> 32
        return self._utf8[start : start + (span & 0xFFFF_FFFF)].decode()

    def octets(self, span: int) -> bytes:
        start = span >> 32
        return self.columns.bytes[start : start + (span & 0xFFFF_FFFF)]

    def value(self, column: types.Values, at: int) -> Value:
        code, bits = column.types[at], column.bits[at]
        if COUNTER32 <= code <= TIMETICKS:
            return bits
        if code == INTEGER:
            return bits - 2**64 if bits >> 63 else bits
        if code in (STRING, OID, IP):
            return self.text(bits)
        if code == FLOAT:
            return float(DOUBLE.unpack(bits.to_bytes(8, "little"))[0])
        if code == BYTES:
            return self.octets(bits)
        return bool(bits) if code == BOOLEAN else None

    def labels(self, subject: int) -> Mapping[str, str]:
        if subject not in self._labels:
            subjects = self.columns.subjects
            keys, values = subjects.label_keys, subjects.label_values
            own = items(subjects.label_ends, subject)
            labels = {self.text(keys[at]): self.text(values[at]) for at in own}
            self._labels[subject] = MappingProxyType(labels)
        return self._labels[subject]

    def varbind(self, at: int) -> Varbind:
        varbinds, objects = self.columns.varbinds, self.columns.objects
        about = varbinds.objects[at]
        return Varbind(
            self.text(objects.oids[about]),
            self.value(varbinds.values, at),
            TYPES.get(varbinds.values.types[at], "null"),
            self.text(objects.names[about]) or None,
            self.text(objects.indexes[about]) or None,
            self.text(varbinds.displays[at]) or None,
            self.octets(varbinds.raws[at]) or None,
        )


def items(ends: list[int], at: int) -> range:
    return range(ends[at - 1] if at else 0, ends[at])


class Row:
    """A value, trap or failure; for a formatter, also an alert or alarm. What it lacks is None."""

    __slots__ = ("_at", "_batch")

    def __init__(self, batch: Batch, at: int) -> None:
        self._batch = batch
        self._at = at

    @property
    def kind(self) -> str:
        """`value`, `trap`, `unreachable`, `alert` or `alarm`."""
        return KINDS.get(self._batch.columns.kinds[self._at], "alert")

    @property
    def time(self) -> float:
        """Seconds since 1970, by the wall clock."""
        return self._batch.columns.times[self._at] / 1e6

    @property
    def timestamp(self) -> str:
        """That time as records have it, such as `2026-01-01T10:00:00.000000Z`."""
        time = EPOCH + timedelta(0, 0, self._batch.columns.times[self._at])
        return time.isoformat("T", "microseconds") + "Z"

    @property
    def steady_time(self) -> float:
        """Seconds on a clock that never jumps. Use this to measure intervals."""
        return steady_micros(self) / 1e6

    @property
    def monitor(self) -> str | None:
        return self._batch.columns.monitor or None

    @property
    def filter(self) -> str | None:
        """The filter that gave it."""
        return self._batch.columns.filter or None

    @property
    def agent(self) -> str | None:
        columns = self._batch.columns
        return self._batch.text(columns.subjects.agents[columns.row_subjects[self._at]]) or None

    @property
    def labels(self) -> Mapping[str, str]:
        """Those of the agent and of the table row."""
        return self._batch.labels(self._batch.columns.row_subjects[self._at])

    @property
    def oid(self) -> str | None:
        """Of the variable or the trap. A poll that failed as a whole has none."""
        columns = self._batch.columns
        return self._batch.text(columns.objects.oids[columns.row_objects[self._at]]) or None

    @property
    def name(self) -> str | None:
        """Such as `ifOperStatus`."""
        columns = self._batch.columns
        return self._batch.text(columns.objects.names[columns.row_objects[self._at]]) or None

    @property
    def index(self) -> str | None:
        """What follows the name in the OID, such as `3`."""
        columns = self._batch.columns
        return self._batch.text(columns.objects.indexes[columns.row_objects[self._at]]) or None

    @property
    def type(self) -> Type:
        return TYPES.get(self._batch.columns.values.types[self._at], "null")

    @property
    def value(self) -> Value:
        """It is None where there was no reading."""
        return self._batch.value(self._batch.columns.values, self._at)

    @property
    def number(self) -> int | float | None:
        """The value, if it is of any numeric type."""
        value = self.value
        return value if isinstance(value, (int, float)) else None

    @property
    def display(self) -> str | None:
        """The value in words, from a MIB's enumeration or display hint."""
        return self._batch.text(self._batch.columns.displays[self._at]) or None

    @property
    def fields(self) -> dict[str, Value]:
        """Such as `reason`, `source` and `unit`."""
        batch, fields = self._batch, self._batch.columns.fields
        own = items(fields.ends, self._at)
        return {batch.text(fields.names[at]): batch.value(fields.values, at) for at in own}

    @property
    def varbinds(self) -> list[Varbind]:
        """A trap's variables, without sysUpTime and snmpTrapOID."""
        batch = self._batch
        return [batch.varbind(at) for at in items(batch.columns.varbinds.ends, self._at)]

    def varbind(self, key: str) -> Value:
        """The value of the first varbind that has this name, or this OID or one below it."""
        for varbind in self.varbinds:
            if varbind.name == key or f"{varbind.oid}.".startswith(f"{key}."):
                return varbind.value
        return None

    @property
    def had_previous(self) -> bool | None:
        """Whether the series had a value before this one, if a filter has said."""
        return self._has(HAD_PREVIOUS) if self._has(HAS_PREVIOUS_FLAG) else None

    @property
    def restarted(self) -> bool:
        """Whether the agent has restarted since the series' previous row. See `needs_uptime`."""
        return self._has(RESTARTED)

    @property
    def ended(self) -> bool:
        """For a formatter of `metrics`: the series has ended, and this repeats its last value."""
        return self._has(ENDED)

    @property
    def is_counter(self) -> bool:
        """Whether the value only rises until it is reset."""
        return self._has(COUNTER) or self.type.startswith("counter")

    def _has(self, flag: int) -> bool:
        return self._batch.columns.row_flags[self._at] & flag != 0

    def __repr__(self) -> str:
        keys = ("timestamp", "kind", "agent", "oid", "name", "value", "fields", "varbinds")
        return f"Row({', '.join(f'{key}={getattr(self, key)!r}' for key in keys)})"

    def __reduce__(self) -> NoReturn:
        raise TypeError("it holds a Row; keep the row's value instead")


def steady_micros(row: Row) -> int:
    return row._batch.columns.times[row._at] - row._batch.clock_offset
