// One agent: what it is, its health, its ports, and all that its monitors have read.

import { deleteEntry, editEntry } from "../forms/entries.js";
import { get, pathOf } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { Readings } from "../lib/readings.js";
import { repeat } from "../lib/timing.js";
import { Trends } from "../ui/trend.js";
import {
  button,
  heading,
  keepInAddress,
  link,
  muted,
  problem,
  refusal,
  stack,
  writeButton,
} from "../ui/widgets.js";
import { checkAgent } from "./agent-check.js";
import { askAgent, pollAgent } from "./agent/ask.js";
import { alarmsCard, recentCard } from "./agent/events.js";
import { explainAgent } from "./agent/explain.js";
import { tileView, tilesOf } from "./agent/health.js";
import { portsCard, portsOf } from "./agent/ports.js";
import { neighborsCard, summaryOf } from "./agent/summary.js";
import { valuesView } from "./agent/values.js";

/** @import { AgentStatus, Page } from "../lib/types.js" */

const EVERY_MS = 2000;
/** While a poll that this page waits for is under way. */
const SOON_MS = 150;
/** For so long the page waits for the first values, before it says which monitors it waits for. */
const PATIENCE_MS = 800;
const VIEWS = { "": "Overview", values: "All values" };

/** @param {string} name */
function agentHeading(name) {
  async function remove() {
    if (await deleteEntry("agents", name)) location.hash = "#/agents";
  }
  return heading(
    name,
    link("← All agents", "agents"),
    link("Live tail", "tail", { agent: name }, { class: "button" }),
    writeButton("Delete", remove),
    writeButton("Edit", () => editEntry("agents", name)),
    writeButton("Check", () => checkAgent(name)),
    writeButton("Get or walk", () => askAgent(name)),
    button("Explain", () => explainAgent(name)),
    writeButton("Poll now", () => pollAgent(name), { class: "primary" }),
  );
}

/** @type {Page} */
export function agentPage({ name, query, signal }) {
  const readings = new Readings(name);
  const trends = new Trends();
  let view = query.get("view") === "values" ? "values" : "";
  /** @type {AgentStatus | undefined} */
  let agent;

  const summary = stack(h("div", { class: "loading" }, muted("Loading…")));
  const views = h("div", { class: "segments", role: "group", "aria-label": "View" });
  const tiles = h("div", { class: "tiles" });
  const [ports, neighbors, values] = [portsCard(), neighborsCard(), valuesView(readings)];
  const events = h("div", { class: "halves" }, recentCard(name, signal), neighbors.node);
  const overview = stack(tiles, ports.node, events);
  const waiting = h("span", { class: "muted small", role: "status" });
  const head = agentHeading(name);
  const openedAt = performance.now();
  const isPending = () => agent?.state !== "down" && agent?.monitors.some(({ pending }) => pending);
  const body = stack(
    alarmsCard(name, signal),
    h("div", { class: "row views" }, views, waiting),
    overview,
    values.node,
  );
  body.hidden = true;

  function showReadings() {
    const found = portsOf(readings);
    const health = tilesOf(readings, found);
    trends.take(health.map(({ title, time, value }) => [title, time, value]));
    patch(
      tiles,
      health.map((tile) => tileView(tile, trends)),
    );
    ports.show(found);
    neighbors.show(readings);
  }

  function draw() {
    if (!agent) return;
    patch(summary, summaryOf(agent, readings));
    // With nothing to sum up, the values themselves are the overview.
    views.hidden = ports.node.hidden && !tiles.firstChild;
    overview.hidden = !views.hidden && view === "values";
    overview.classList.toggle("outdated", agent.state === "down");
    values.node.hidden = agent.monitors.length === 0 || (!views.hidden && view !== "values");
    if (!values.node.hidden) values.show(agent);
    patch(
      views,
      Object.entries(VIEWS).map(([key, label]) =>
        button(label, () => choose(key), { "aria-pressed": String(key === view) }),
      ),
    );
    patch(waiting, isPending() && "Reading the device…");
    const isEarly = views.hidden && performance.now() - openedAt < PATIENCE_MS;
    body.hidden = Boolean(isEarly && isPending());
  }

  /** @param {string} chosen */
  function choose(chosen) {
    view = chosen;
    keepInAddress("agents", { name, view });
    draw();
  }

  async function load() {
    /** @type {AgentStatus} */
    const status = await get(`${pathOf("agents", name)}/status`, { values: "false" });
    if (!agent) patch(summary, summaryOf(status, readings));
    if (await readings.follow(status.monitors)) showReadings();
    return status;
  }

  repeat(signal, {
    everyMs: () => (isPending() ? SOON_MS : EVERY_MS),
    load,
    show(status) {
      agent = status;
      head.classList.remove("gone");
      draw();
    },
    fail(error) {
      if (refusal(error).status === 0) return;
      patch(summary, problem(error));
      agent = undefined;
      head.classList.toggle("gone", refusal(error).status === 404);
      body.hidden = true;
    },
  });
  return stack(head, summary, body);
}
