import { filter } from "../trapline/index.js";

export default filter({
  about: "Passes the first value of each series, and then changes.",
  // Keeps the state across a deploy. Raise the number when the state changes its meaning.
  stateVersion: 1,

  // There is a state for each series, which is one variable of one agent.
  sample(state, row, out) {
    const hadPrevious = "last" in state;
    if (!row.hasValue(state.last)) {
      state.last = row.value;
      out.passRow(row, { hadPrevious });
    }
  },
});
