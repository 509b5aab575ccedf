"""To try it, put it in the place of src/main.py in a new module."""

from trapline import Filter, Output, Row, State


class HighWater(Filter):
    about = "Passes a number when it is the highest of late."
    state_version = 1

    parameters = {
        "margin": {
            "type": "number",
            "minimum": 0,
            "default": 0,
            "description": "By how much a number must beat the highest one.",
        },
        "forget-after": {
            "type": "duration",
            "default": "1d",
            "description": "How long the highest number stands.",
        },
    }

    def sample(self, state: State, row: Row, out: Output) -> None:
        if row.number is None:
            return
        rise = row.number - state["highest"] if "highest" in state else None
        if rise is None or rise > self.params["margin"]:
            state["highest"] = row.number
            out.pass_row(row, fields={} if rise is None else {"rise": rise})
            out.set_timer(self.params["forget-after"])

    def timer(self, state: State, out: Output) -> None:
        state.clear()
