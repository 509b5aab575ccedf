// One agent: its state, its monitors and their latest values.

import { deleteEntry, editEntry } from "../forms/entries.js";
import { get, pathOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, milliseconds, span } from "../lib/format.js";
import { live } from "../ui/live.js";
import { table } from "../ui/table.js";
import {
  aside,
  badge,
  button,
  card,
  empty,
  facts,
  heading,
  labelList,
  link,
  mono,
  muted,
  notice,
  padded,
  row,
  searchBox,
  since,
  stack,
  writeButton,
} from "../ui/widgets.js";
import { checkAgent, stateBadge } from "./agent-check.js";

/** @import { AgentMonitor, AgentStatus, Page, Reading } from "../lib/types.js" */

const MOST_VALUES = 200;

/** @param {Reading} reading */
const objectOf = ({ name, index, oid }) => (name ? [name, index].filter(Boolean).join(".") : oid);

/** @param {Reading} reading */
function valueOf({ type, value, display }) {
  const words = display ?? (type === "timeticks" && span(Number(value) / 100));
  return words ? [words, muted(` (${value})`)] : value;
}

/** @param {AgentMonitor} monitor @param {string} search */
function readings({ matches, error, values, omitted = 0 }, search) {
  if (!matches)
    return padded(muted("This device does not meet the monitor's match, so it is not polled."));
  if (values.length === 0)
    return !error && padded(muted("Its values will show here after the next poll."));
  const found = values.filter((one) =>
    [objectOf(one), one.oid, one.value, one.display].join(" ").toLowerCase().includes(search),
  );
  const left = Math.max(0, found.length - MOST_VALUES) + omitted;
  if (found.length === 0) return padded(muted("No value matches."));
  return [
    h(
      "div",
      { class: "readings" },
      table(found.slice(0, MOST_VALUES), [
        {
          title: "Object",
          cell: (one) => h("span", { class: "mono", title: one.oid }, objectOf(one)),
        },
        {
          title: "Value",
          style: "prose",
          cell: valueOf,
        },
        { title: "Type", style: "tight", cell: ({ type }) => muted(type) },
      ]),
    ),
    left > 0 && padded(muted(`${count(left)} more are not shown. The live tail has them all.`)),
  ];
}

/** @param {AgentMonitor} monitor @param {string} search @param {string} [agentError] is told above */
function monitorCard(monitor, search, agentError) {
  const { name, error, time, matches, profiles = [] } = monitor;
  return card(
    name,
    [
      error &&
        padded(
          error.message === agentError
            ? muted("The last poll failed, as above.")
            : notice("warn", error.message),
        ),
      profiles.map((one) => padded(muted("Profile ", mono(one.name), `, since ${one.reason}.`))),
      readings(monitor, search),
    ],
    !matches && badge("Left out"),
    aside(time && ["read ", since(time)]),
    button("Settings", () => editEntry("monitors", name), {
      class: "small",
      "aria-label": `Settings of ${name}`,
    }),
  );
}

/** @param {AgentStatus} agent @param {string} search */
function render(agent, search) {
  const { error, labels = {}, monitors, trap_monitors: traps } = agent;
  return [
    card(
      "",
      padded(
        facts({
          State: stateBadge(agent.state),
          Address: mono(agent.address),
          Credential: agent.credential,
          "Round trip": milliseconds(agent.rtt_ms),
          "Last answer": since(agent.last_answer),
          Group: agent.group,
          Labels: Object.keys(labels).length > 0 && labelList(labels),
          "Trap monitors": traps.join(", "),
        }),
        error &&
          notice(
            agent.state === "up" ? "warn" : "bad",
            h("strong", {}, "Last error: "),
            error.message,
          ),
        agent.refused_traps &&
          notice(
            "warn",
            h("strong", {}, "Traps: "),
            `${agent.refused_traps.message}. The latest came `,
            since(agent.refused_traps.last_seen),
          ),
      ),
    ),
    agent.state === "elsewhere" &&
      notice(
        "info",
        "Another node of the cluster polls this agent. Its values are in that node's console.",
      ),
    monitors.map((monitor) => monitorCard(monitor, search, error?.message)),
    monitors.length === 0 &&
      card(
        "",
        empty(
          "No monitor polls this agent",
          "Choose what to collect from it.",
          link("Open the MIB browser", "mibs", {}, { class: "button" }),
        ),
      ),
  ];
}

/** @type {Page} */
export function agentPage({ name, signal }) {
  let search = "";
  const body = live(
    signal,
    () => get(`${pathOf("agents", name)}/status`),
    (agent) => render(agent, search),
  );
  async function remove() {
    if (await deleteEntry("agents", name)) location.hash = "#/agents";
  }
  const find = searchBox("Search its values", "", (text) => {
    search = text.toLowerCase();
    void body.refresh();
  });
  return stack(
    heading(
      name,
      link("← All agents", "agents"),
      row(find),
      link("Live tail", "tail", { agent: name }, { class: "button" }),
      writeButton("Delete", remove),
      writeButton("Edit", () => editEntry("agents", name)),
      writeButton("Check", () => checkAgent(name), { class: "primary" }),
    ),
    body.node,
  );
}
