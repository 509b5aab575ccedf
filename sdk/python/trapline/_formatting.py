"""Drives a formatter over batches: the exports of wit/formatter.wit."""

from types import ModuleType

from wit_world.exports.formatting import Formatted, Framing, Ids, Rejection
from wit_world.imports import types

from ._host import configure, describe, guarded, load, printable, refusing
from ._module import Formatter, Rejected
from ._row import Batch, Row


class Exports:
    def __init__(self, main: ModuleType, name: str, version: str) -> None:
        own = self.formatter = load(main, Formatter, ["format"])
        self.description = describe(own, name, version, {"metrics": own.metrics})

    def describe(self) -> types.Description:
        return self.description

    @refusing
    def configure(self, params: str) -> Framing:
        own = self.formatter
        configure(own, params)
        headers, header, footer = own.http_headers.items(), encoded(own.header), encoded(own.footer)
        return Framing(own.content_type, own.content_encoding, list(headers), header, footer)

    @guarded
    def format(self, records: types.Batch, ids: Ids) -> Formatted:
        batch, body, ends, rejections = Batch(records, 0), bytearray(), [], []
        for at in range(len(records.kinds)):
            try:
                piece = self.formatter.format(Row(batch, at), f"{ids.prefix}-{ids.first + at}")
                body += encoded(piece)
            except Rejected as error:
                rejections.append(Rejection(at, printable(str(error))))
            ends.append(len(body))
        return Formatted(bytes(body), ends, rejections)

    @guarded
    def encode(self, body: bytes) -> bytes:
        return encoded(self.formatter.encode(body))


def encoded(piece: object) -> bytes:
    if isinstance(piece, str):
        return piece.encode(errors="replace")
    if isinstance(piece, (bytes, bytearray)):
        return bytes(piece)
    if piece is None:
        return b""
    raise TypeError(f"a formatter gives a string, bytes or None, and no {type(piece).__name__}")
