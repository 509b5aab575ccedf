// Why an agent has the data that it has: each monitor, its last poll, and where the values went.

import { get, pathOf } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count, milliseconds, plural, some } from "../../lib/format.js";
import { Dialog } from "../../ui/dialog.js";
import {
  aside,
  badge,
  button,
  card,
  facts,
  mono,
  muted,
  notice,
  padded,
  since,
  writeButton,
} from "../../ui/widgets.js";
import { checkAgent } from "../agent-check.js";

/**
 * @import { Failure, ProfileInUse } from "../../lib/types.js"
 * @typedef {{ module: string, purpose: string, came_in: number, went_on: number, dropped: number }} Step
 * @typedef {{ time: string, duration_ms: number, values: number }} LastPoll
 * @typedef {{ name: string, kind: "poll" | "trap", serves: boolean, why: string, when?: string,
 *   last_poll?: LastPoll, error?: Failure, profiles?: ProfileInUse[], transforms?: Step[],
 *   filters?: Step[], outputs?: { name: string, takes: string, error?: string }[],
 *   problems?: string[] }} Explained
 */

const MOST_MONITORS = 200;

/** The collector puts keys and commands in backquotes. @param {string} text */
const withCode = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? mono(part) : part));

/** @param {Step[]} steps */
const stepList = (steps) =>
  steps.length > 0 &&
  steps.map(({ module, purpose, came_in: cameIn, went_on: wentOn, dropped }) =>
    h(
      "div",
      {},
      module,
      muted(` ${count(cameIn)} in, ${count(wentOn)} out`),
      dropped > 0 && h("span", { class: "bad" }, `, ${count(dropped)} dropped`),
      aside(purpose),
    ),
  );

/** @param {Explained} monitor */
function served({
  name,
  kind,
  why,
  when,
  last_poll: poll,
  error,
  profiles = [],
  transforms = [],
  filters = [],
  outputs = [],
  problems = [],
}) {
  return card(
    name,
    padded(
      facts({
        "Serves it": withCode(why),
        Runs: when,
        "Last poll": error
          ? h("span", { class: "bad" }, `failed: ${error.reason}`)
          : poll && [
              since(poll.time),
              `, ${plural(poll.values, "value")} in ${milliseconds(poll.duration_ms)}`,
            ],
        Profile: profiles.map(({ name, reason }) => `${name}, since ${reason}`).join("; "),
        Transforms: stepList(transforms),
        Filters: stepList(filters),
        Outputs:
          outputs.length === 0
            ? "none"
            : outputs.map(({ name, takes, error }) =>
                h(
                  "div",
                  {},
                  name,
                  muted(takes === "all" ? " takes all values" : " takes the news"),
                  error && h("span", { class: "bad" }, ", and is failing"),
                ),
              ),
      }),
    ),
    problems.length > 0 && badge(plural(problems.length, "problem"), "bad"),
    badge(kind === "trap" ? "Traps" : "Polls"),
  );
}

/** The collector names the monitors first, but the cause is what people look for. @param {string} text @param {Explained[]} monitors */
function problemNotice(text, monitors) {
  const cause = monitors
    .flatMap(({ problems = [] }) => problems)
    .find((one) => text.endsWith(`: ${one}`));
  const names = cause && some(text.slice(0, -cause.length - 2).split(", "), 6);
  return notice("bad", h("p", {}, withCode(cause ?? text)), aside(names && `In ${names}`));
}

/** @param {{ problems: string[], monitors: Explained[] }} explanation */
function render({ problems, monitors }) {
  const { serving = [], others = [] } = Object.groupBy(monitors, ({ serves }) =>
    serves ? "serving" : "others",
  );
  /** @param {Explained[]} all */
  const rest = (all) =>
    aside(all.length > MOST_MONITORS && `and ${count(all.length - MOST_MONITORS)} more`);
  return [
    problems.length > 0
      ? problems.map((text) => problemNotice(text, monitors))
      : notice("good", "All is well."),
    serving.slice(0, MOST_MONITORS).map(served),
    rest(serving),
    aside(
      serving.length > 0 &&
        "The counts of transforms and filters are those of all the monitor's agents.",
    ),
    others.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, `Not serving it: ${plural(others.length, "monitor")}`),
        others
          .slice(0, MOST_MONITORS)
          .map(({ name, why }) => h("p", {}, h("strong", {}, name), withCode(`: ${why}`))),
        rest(others),
      ),
  ];
}

/** @param {string} name */
export function explainAgent(name) {
  const dialog = new Dialog(`Explain ${name}`, "wide");
  async function load() {
    dialog.show(render(await get(`${pathOf("agents", name)}/explain`)), undefined, [
      button("Refresh", () => dialog.run(load)),
      writeButton("Check the credential", () => checkAgent(name)),
      button("Close", () => dialog.close()),
    ]);
  }
  dialog.show(muted("Loading…"));
  return dialog.run(load);
}
