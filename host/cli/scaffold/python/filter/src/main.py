from trapline import Filter, Output, Row, State


class Changes(Filter):
    about = "Passes the first value of each series, and then changes."
    # Keeps the state across a deploy. Raise the number when the state changes its meaning.
    state_version = 1

    # There is a state for each series, which is one variable of one agent.
    def sample(self, state: State, row: Row, out: Output) -> None:
        had_previous = "last" in state
        if not had_previous or state["last"] != row.value:
            state["last"] = row.value
            out.pass_row(row, had_previous=had_previous)
