"""A module's parameters: their schema, their defaults, and durations."""

import json
import re
from collections.abc import Mapping
from typing import Any

Rules = Mapping[str, Mapping[str, Any]]

UNITS = {
    name: seconds
    for seconds, names in [
        (604_800, "w week weeks"),
        (86_400, "d day days"),
        (3_600, "h hr hrs hour hours"),
        (60, "m min mins minute minutes"),
        (1, "s sec secs second seconds"),
        (1e-3, "ms msec millisecond milliseconds"),
        (1e-6, "us µs usec microsecond microseconds"),
    ]
    for name in names.split()
}
TERM = re.compile(r"(\d+(?:\.\d+)?)\s*([a-zA-Zµ]+)")


def schema(rules: Rules) -> str:
    def shown(rule: Mapping[str, Any]) -> dict[str, Any]:
        own = {key: item for key, item in rule.items() if (key, item) != ("default", None)}
        duration = {"type": "string", "examples": ["500ms", "5m", "1h30m"]}
        return own | duration if rule.get("type") == "duration" else own

    return json.dumps(
        {
            "type": "object",
            "properties": {key: shown(rule) for key, rule in rules.items()},
            "required": [key for key, rule in rules.items() if "default" not in rule],
            "additionalProperties": False,
        }
    )


def parse(rules: Rules, text: str) -> dict[str, Any]:
    """The collector has checked them against the schema."""
    given, params = json.loads(text), {}
    for key, rule in rules.items():
        value = given.get(key, rule.get("default"))
        is_duration = rule.get("type") == "duration" and isinstance(value, str)
        params[key] = seconds(key, value) if is_duration else value
    return params


def seconds(key: str, text: str) -> float:
    terms = TERM.findall(text)
    # Elsewhere a capital M is a month.
    are_known = all(unit != "M" and unit.lower() in UNITS for _, unit in terms)
    if not terms or not are_known or TERM.sub("", text).strip():
        raise ValueError(f'{key}: "{text}" is not a duration such as "500ms", "5m" or "1h30m"')
    return sum(float(number) * UNITS[unit.lower()] for number, unit in terms)
