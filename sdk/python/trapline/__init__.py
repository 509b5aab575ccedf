"""The SDK for modules in Python. src/main.py defines a subclass of `Filter` or `Formatter`.

`print` and `logging` write to the module's log.
"""

from ._module import Filter, Formatter, Poll, Rejected, State
from ._output import Changes, Output
from ._row import Row, Type, Value, Varbind

__all__ = [
    "Changes",
    "Filter",
    "Formatter",
    "Output",
    "Poll",
    "Rejected",
    "Row",
    "State",
    "Type",
    "Value",
    "Varbind",
]
