"""Builds the columns of a verdict, as wit/filter.wit has them."""

from collections.abc import Iterable, Mapping

from ._row import (
    BOOLEAN,
    BYTES,
    COUNTER32,
    COUNTER64,
    DOUBLE,
    FLOAT,
    HAD_PREVIOUS,
    HAS_PREVIOUS_FLAG,
    INTEGER,
    IP,
    NULL,
    OID,
    STRING,
    TIMETICKS,
    TYPES,
    Type,
    Value,
    Varbind,
)

EVENT, NO_RECORD, NEW_RECORD, NEW_VALUE, NEW_VARBINDS, NAMED = 4, 8, 16, 32, 64, 128
CODES = {name: code for code, name in TYPES.items()}
UNCHANGED = object()

Coded = tuple[int, int]
"""A type code and 64 bits."""


class Entries:
    def __init__(self) -> None:
        self.origins: list[int] = []
        self.flags: list[int] = []
        self.values: list[Coded] = []
        self.fields: list[tuple[int, int, Coded]] = []
        """The entry, the name and the value."""
        self.varbinds: list[tuple[int, int, Coded, int]] = []
        """The entry, the OID, the value and the raw bytes."""
        self.text = bytearray()
        self.octets = bytearray()
        self._spans: dict[str, int] = {}

    def add(
        self,
        origin: int,
        flags: int,
        *,
        value: object = UNCHANGED,
        type: Type | None = None,
        name: str | None = None,
        unit: str | None = None,
        fields: Mapping[str, Value] | None = None,
        varbinds: Iterable[Varbind] | None = None,
        had_previous: bool | None = None,
        event: bool = True,
        **unknown: object,
    ) -> None:
        if unknown:
            raise TypeError(f"`{min(unknown)}` is not in Changes; is it one of the fields?")
        if not event:
            flags &= ~EVENT
        if had_previous is not None:
            flags |= HAS_PREVIOUS_FLAG | (HAD_PREVIOUS if had_previous else 0)
        entry, values = len(self.origins), []
        if value is not UNCHANGED:
            values.append(self._coded(value, type))
            flags |= NEW_VALUE
            if name or unit:
                values += (STRING, self._span(name or "")), (STRING, self._span(unit or ""))
                flags |= NAMED
        elif name or unit or type:
            raise TypeError("a name, a unit or a type needs a value")
        if fields:
            named = [(entry, self._span(key), self._field(item)) for key, item in fields.items()]
        if varbinds is not None:
            self.varbinds += [(entry, *self._varbind(varbind)) for varbind in varbinds]
            flags |= NEW_VARBINDS
        # Only now, since the filter may catch an error, and the next entry must get none of this.
        if fields:
            self.fields += named
        self.values += values
        self.origins.append(origin)
        self.flags.append(flags)

    def _span(self, text: str) -> int:
        span = self._spans.get(text)
        if span is None:
            span = self._spans[text] = append(self.text, text.encode(errors="replace"))
        return span

    def _field(self, value: object) -> Coded:
        return (BOOLEAN, int(value)) if isinstance(value, bool) else self._coded(value, None)

    def _varbind(self, varbind: Varbind) -> tuple[int, Coded, int]:
        raw = append(self.octets, varbind.raw or b"")
        return self._span(varbind.oid), self._coded(varbind.value, varbind.type), raw

    def _coded(self, value: object, wanted: Type | None) -> Coded:
        if value is None:
            return NULL, 0
        code = CODES.get(wanted, NULL) if wanted else usual_code(value)
        if isinstance(value, int):
            if code == INTEGER and -(2**63) <= value < 2**63:
                return code, value % 2**64
            if COUNTER32 <= code <= TIMETICKS and 0 <= value < 2**64:
                return code, int(value)
        if code == FLOAT and isinstance(value, (int, float)):
            return code, int.from_bytes(DOUBLE.pack(value), "little")
        if code in (STRING, OID, IP) and isinstance(value, str):
            return code, self._span(value)
        if code == BYTES and isinstance(value, (bytes, bytearray)):
            return code, append(self.octets, value)
        raise TypeError(f"{value!r} is not of the type {wanted or TYPES[code]}")


def usual_code(value: object) -> int:
    if isinstance(value, float):
        return FLOAT
    if isinstance(value, int):
        return INTEGER if value < 2**63 else COUNTER64
    if isinstance(value, str):
        return STRING
    if isinstance(value, (bytes, bytearray)):
        return BYTES
    raise TypeError(f"a value is a number, a string, bytes or None, and no {type(value).__name__}")


def append(heap: bytearray, piece: bytes | bytearray) -> int:
    start = len(heap)
    heap += piece
    return start << 32 | len(piece)
