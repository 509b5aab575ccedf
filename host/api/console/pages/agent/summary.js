// What an agent is, how it answers, and what stands against it.

import { h } from "../../lib/dom.js";
import { milliseconds, span } from "../../lib/format.js";
import { numberOf } from "../../lib/readings.js";
import { Grid } from "../../ui/grid.js";
import {
  button,
  card,
  empty,
  facts,
  labelList,
  link,
  mono,
  notice,
  padded,
  row,
  since,
  writeButton,
} from "../../ui/widgets.js";
import { checkAgent, stateBadge } from "../agent-check.js";
import { enableSets } from "../ready-sets.js";
import { explainAgent } from "./explain.js";

/**
 * @import { Readings } from "../../lib/readings.js"
 * @import { AgentStatus } from "../../lib/types.js"
 */

const NEIGHBORS_A_PAGE = 10;

/** @param {Readings} readings */
function identity(readings) {
  const {
    vendor,
    model,
    os,
    os_version: version,
    serial,
    profile,
  } = readings.first("device_info")?.labels ?? {};
  const ticks = numberOf(readings.first("sysUpTime"));
  const uptime = numberOf(readings.first("device_uptime_seconds")) ?? (ticks && ticks / 100);
  /** @param {string} name */
  const text = (name) => readings.first(name)?.value;
  return {
    Device: [vendor, model].filter(Boolean).join(" "),
    Software: [os, version].filter(Boolean).join(" "),
    Serial: serial && mono(serial),
    "Running for": uptime !== undefined && span(uptime),
    "System name": text("sysName"),
    Location: text("sysLocation"),
    Contact: text("sysContact"),
    Profile: profile,
  };
}

/** @param {AgentStatus} agent */
function troubles({ name, state, error, refused_traps: refused }) {
  const small = { class: "small" };
  return [
    error &&
      notice(
        state === "up" ? "warn" : "bad",
        h(
          "div",
          { class: "spread" },
          h("span", {}, h("strong", {}, "Last error: "), error.message),
          row(
            writeButton("Find the cause", () => checkAgent(name), small),
            button("Why no data?", () => explainAgent(name), small),
          ),
        ),
      ),
    refused &&
      notice(
        "warn",
        h("strong", {}, "Traps: "),
        `${refused.message}. The latest came `,
        since(refused.last_seen),
      ),
    state === "elsewhere" &&
      notice(
        "info",
        "Another node of the cluster polls this agent. Its values are in that node's console.",
      ),
    state === "paused" && notice("info", "This agent is paused. Edit it to enable it again."),
  ];
}

/** @param {AgentStatus} agent @param {Readings} readings */
export function summaryOf(agent, readings) {
  const { labels = {}, monitors, state } = agent;
  const description = readings.first("sysDescr")?.value;
  return [
    card(
      "",
      padded(
        facts({
          State: stateBadge(state),
          Address: mono(agent.address),
          ...identity(readings),
          Credential: agent.credential,
          "Round trip": milliseconds(agent.rtt_ms),
          "Last answer": since(agent.last_answer),
          Group: agent.group !== agent.name && agent.group,
          Labels: Object.keys(labels).length > 0 && labelList(labels),
        }),
        description && h("p", { class: "muted small description" }, description),
        troubles(agent),
      ),
    ),
    monitors.length === 0 &&
      !["elsewhere", "paused"].includes(state) &&
      card(
        "",
        empty(
          "No monitor polls this agent",
          "The ready sets suit most devices. Or choose objects in the MIB browser.",
          writeButton("Turn on ready sets", enableSets, { class: "primary" }),
          link("Open the MIB browser", "mibs", {}, { class: "button" }),
        ),
      ),
  ];
}

export function neighborsCard() {
  /** @type {Grid<Record<string, string>>} */
  const grid = new Grid("", NEIGHBORS_A_PAGE);
  const node = card("Neighbours", grid.node);
  node.hidden = true;
  /** @param {string} title @param {string} key */
  const column = (title, key) => {
    const cell = (/** @type {Record<string, string>} */ labels) => labels[key];
    return { title, cell, sortBy: cell };
  };
  /** @param {Readings} readings */
  function show(readings) {
    const neighbors = readings.of("device_neighbor_info").values.map(({ labels = {} }) => labels);
    node.hidden = neighbors.length === 0;
    grid.show(neighbors, [
      column("Port", "port"),
      column("Neighbour", "neighbor"),
      column("Its port", "neighbor_port"),
    ]);
  }
  return { node, show };
}
