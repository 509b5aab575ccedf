"""Whether two collectors wrote the same records, but for what depends on when they polled."""

import re
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .records import chunks

MOVING_VALUE = re.compile(rb'"type":"(?:counter32|counter64|timeticks|float)","value":([^,]*)')


@dataclass(frozen=True)
class Digest:
    records: int
    by_agent: dict[bytes, int]


def timeless(records: Path, label: str | None) -> Iterator[tuple[bytes, bytes, bool]]:
    """Each record's agent, its text without time, id or moving value, and whether it had one."""
    ignored = label and re.compile(b',"%s":"[^"]*"' % re.escape(label.encode()))
    for lines in chunks(records):
        for line in (ignored.sub(b"", lines) if ignored else lines).splitlines():
            text = line[line.index(b",") + 1 : line.rindex(b',"id":')]
            if moving := MOVING_VALUE.search(text):
                rest = text[moving.end() :].replace(b'"had_previous":true', b'"had_previous":false')
                text = text[: moving.start(1)] + b"..." + rest
            yield text.partition(b'"agent":"')[2].partition(b'"')[0], text, bool(moving)


def digest(records: Path, label: str | None) -> Digest:
    """How often a moving value is written depends on the time too, so each counts once."""
    steady: defaultdict[bytes, array[int]] = defaultdict(lambda: array("I"))
    moving: defaultdict[bytes, array[int]] = defaultdict(lambda: array("I"))
    for agent, text, moves in timeless(records, label):
        (moving if moves else steady)[agent].append(zlib.crc32(text))
    by_agent = {
        agent: hash(tuple(sorted([*steady[agent], *set(moving[agent])])))
        for agent in {*steady, *moving}
    }
    return Digest(sum(map(len, [*steady.values(), *moving.values()])), by_agent)


def differing_agents(left: Digest, right: Digest) -> list[bytes]:
    agents = left.by_agent.keys() | right.by_agent.keys()
    return sorted(one for one in agents if left.by_agent.get(one) != right.by_agent.get(one))


def records_of(agent: bytes, records: Path, label: str | None) -> Counter[bytes]:
    """As `digest` counts them."""
    found: Counter[bytes] = Counter()
    for owner, text, moves in timeless(records, label):
        if owner == agent:
            found[text] = 1 if moves else found[text] + 1
    return found
