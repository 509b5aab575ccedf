// To try it, put it in the place of src/index.js in a new module.

import { filter } from "../trapline/index.js";

export default filter({
  about: "Passes a number when it is the highest of late.",
  stateVersion: 1,

  parameters: {
    margin: {
      type: "number",
      minimum: 0,
      default: 0,
      description: "By how much a number must beat the highest one.",
    },
    "forget-after": {
      type: "duration",
      default: "1d",
      description: "How long the highest number stands.",
    },
  },

  sample(state, row, out) {
    if (row.number === null) return;
    const rise = "highest" in state ? row.number - state.highest : undefined;
    if (rise === undefined || rise > this.params.margin) {
      state.highest = row.number;
      out.passRow(row, { fields: { rise } });
      out.setTimer(this.params["forget-after"]);
    }
  },

  timer(state) {
    delete state.highest;
  },
});
