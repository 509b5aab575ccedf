import { createEntry, editEntry } from "../forms/entries.js";
import { get } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { count, milliseconds, sum } from "../lib/format.js";
import { icon } from "../ui/icons.js";
import { live } from "../ui/live.js";
import { pager, table } from "../ui/table.js";
import {
  button,
  card,
  empty,
  heading,
  keepInAddress,
  labelList,
  link,
  mono,
  muted,
  rowButton,
  searchBox,
  since,
  stack,
  tabs,
  writeButton,
} from "../ui/widgets.js";
import { STATES, checkAgent, stateBadge } from "./agent-check.js";
import { discoverAgents } from "./discover.js";
import { importAgents } from "./import.js";

/** @import { Agent, AgentState, Fleet, Page } from "../lib/types.js" */

const PAGE_SIZE = 50;
const EVERY_MS = 4000;

/** @param {string} current */
export function agentsHeading(current) {
  return [
    heading(
      "Agents",
      "The devices that this collector polls and takes traps from.",
      writeButton([icon("radar"), "Discover"], discoverAgents),
      writeButton([icon("upload"), "Import CSV"], importAgents),
      writeButton([icon("plus"), "Add agent"], () => createEntry("agents"), { class: "primary" }),
    ),
    tabs({ agents: "Agents", senders: "Unlisted trap senders" }, current),
  ];
}

/** @param {Agent[]} agents */
function agentTable(agents) {
  return table(
    agents,
    [
      {
        title: "Name",
        style: "tight",
        cell: ({ name }) => link(name, "agents", { name }, { class: "name" }),
      },
      { title: "State", style: "tight", cell: ({ state }) => stateBadge(state) },
      { title: "Address", style: "tight", cell: ({ address }) => mono(address) },
      { title: "Round trip", style: "number", cell: (agent) => milliseconds(agent.rtt_ms) },
      { title: "Last answer", style: "tight", cell: (agent) => since(agent.last_answer) },
      {
        title: "Labels and last error",
        style: "prose",
        cell: ({ labels, error, state }) => [
          labelList(labels),
          error &&
            h(
              "div",
              { class: state === "up" ? "small warn" : "small muted", title: error.message },
              // The advice that follows would be the same in every row.
              error.message.split(": ")[0],
            ),
        ],
      },
      {
        title: "Actions",
        style: "actions",
        cell: ({ name }) => [
          rowButton("Check", name, () => checkAgent(name)),
          rowButton("Edit", name, () => editEntry("agents", name)),
        ],
      },
    ],
    ({ name }) => name,
  );
}

/** @type {Page} */
export function agentsPage({ query, signal }) {
  const filter = {
    q: query.get("q") ?? "",
    state: query.get("state") ?? "",
    sort: query.get("sort") ?? "",
    offset: Number(query.get("offset")) || 0,
  };
  const switches = h("div", { class: "row" });
  const list = live(
    signal,
    () => get("/v1/fleet", { ...filter, limit: PAGE_SIZE }),
    render,
    EVERY_MS,
  );

  /** @param {Partial<typeof filter>} change */
  function choose(change) {
    Object.assign(filter, { offset: 0 }, change);
    keepInAddress("agents", { ...filter, offset: filter.offset || undefined });
    scrollTo(0, 0);
    list.node.classList.add("stale");
    void list.refresh().then(() => list.node.classList.remove("stale"));
  }

  /** @param {Fleet["counts"]} counts */
  function showSwitches(counts) {
    /** @param {string} state @param {string} label @param {number} number */
    const option = (state, label, number) =>
      button([label, muted(count(number))], () => choose({ state }), {
        "aria-pressed": String(filter.state === state),
      });
    const states = /** @type {AgentState[]} */ (Object.keys(STATES)).filter(
      (state) => !["elsewhere", "paused"].includes(state) || counts[state] > 0,
    );
    const slowest = filter.sort === "rtt";
    patch(
      switches,
      h(
        "div",
        { class: "segments", role: "group", "aria-label": "State" },
        option("", "All", sum(Object.values(counts))),
        states.map((state) => option(state, STATES[state][0], counts[state])),
      ),
      button("Slowest first", () => choose({ sort: slowest ? "" : "rtt" }), {
        "aria-pressed": String(slowest),
      }),
    );
  }

  /** @param {Fleet} fleet */
  function render({ items, total, counts }) {
    showSwitches(counts);
    const { q, state, offset } = filter;
    if (items.length === 0 && offset > 0) {
      // The page is past the end, which says nothing of the first.
      choose({});
      return h("div");
    }
    if (items.length === 0 && (q || state))
      return card(
        "",
        empty(
          "No agent matches",
          "The search looks in names, addresses, groups, credentials and labels such as role=switch.",
        ),
      );
    if (items.length === 0)
      return card(
        "",
        empty(
          "No agents yet",
          "An agent is a device that speaks SNMP. Discover those of a network, import a list, or add one.",
        ),
      );
    const end = offset + items.length;
    return card("", [
      agentTable(items),
      pager(
        `${count(offset + 1)}–${count(end)} of ${count(total)}`,
        offset > 0 && (() => choose({ offset: Math.max(0, offset - PAGE_SIZE) })),
        end < total && (() => choose({ offset: end })),
      ),
    ]);
  }

  return stack(
    agentsHeading("agents"),
    h(
      "div",
      { class: "toolbar" },
      searchBox("Search by name, address or label", filter.q, (q) => choose({ q })),
      switches,
    ),
    list.node,
  );
}
