import json

from trapline import Formatter, Row


class Lines(Formatter):
    about = "Writes each record as a line of text."
    content_type = "text/plain; charset=utf-8"

    def format(self, record: Row, id: str) -> str:
        head = f"{record.timestamp} {record.kind} {record.agent or '-'} {record.oid or '-'}"
        if record.kind != "value":
            return f"{head}\n"
        value = "" if record.value is None else record.value
        text = value.hex() if isinstance(value, bytes) else str(value)
        # In quotes, so that a device's text cannot begin a line of its own.
        return f"{head} {json.dumps(text)}\n"
