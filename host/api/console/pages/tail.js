import { labelled } from "../forms/group.js";
import { choice, text } from "../forms/inputs.js";
import { suggestAgents } from "../forms/suggestions.js";
import { fill, h, patch } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { parseJson, same } from "../lib/json.js";
import { followTail } from "../lib/tail-stream.js";
import { debounce, pause } from "../lib/timing.js";
import {
  badge,
  button,
  card,
  empty,
  heading,
  keepInAddress,
  searchBox,
  stack,
} from "../ui/widgets.js";
import { hasText, recordRow } from "./tail-row.js";

/** @import { Keys, Page } from "../lib/types.js" */

const MOST_ROWS = 300;
const DRAW_EVERY_MS = 250;
/** The more rows a draw has added, the later the next, so a flood leaves the page responsive. */
const REST_MS_A_ROW = 5;

/** Whether a name fits a pattern with * and ?, as the collector has it. @param {string | undefined} pattern */
function glob(pattern) {
  if (!pattern) return () => true;
  const escaped = pattern.replace(/[$()+.[\\\]^{|}]/g, "\\$&");
  const expression = new RegExp(`^${escaped.replaceAll("?", ".").replace(/\*+/g, ".*")}$`, "u");
  return (name = "") => expression.test(name);
}

/** The latest records, newest first. */
class Rows {
  body = h("tbody");
  paused = false;
  received = 0;
  /** Those that came faster than they could be shown, or during a long pause. */
  skipped = 0;
  /** @type {string[]} */
  waiting = [];
  /** @type {WeakMap<Element, Keys>} */
  #records = new WeakMap();
  /** @type {(record: Keys) => boolean} */
  #isWanted = () => true;

  /** @param {string[]} lines */
  take(lines) {
    this.received += lines.length;
    this.skipped += Math.max(0, this.waiting.length + lines.length - MOST_ROWS);
    this.waiting = this.waiting.concat(lines).slice(-MOST_ROWS);
  }

  /** Other rows are only hidden, so a wider filter brings them back. @param {(record: Keys) => boolean} isWanted */
  showOnly(isWanted) {
    this.#isWanted = isWanted;
    for (const row of this.body.rows) row.hidden = !isWanted(this.#records.get(row) ?? {});
  }

  draw() {
    if (this.paused) return;
    for (const line of this.waiting.splice(0)) {
      const record = parseJson(line);
      const row = recordRow(record);
      row.hidden = !this.#isWanted(record);
      this.#records.set(row, record);
      this.body.prepend(row);
    }
    while (this.body.rows.length > MOST_ROWS) this.body.deleteRow(-1);
  }

  clear() {
    this.waiting = [];
    this.received = this.skipped = 0;
    fill(this.body);
  }
}

/** @type {Page} */
export function tailPage({ query, signal }) {
  const rows = new Rows();
  /** @param {string} key */
  const given = (key) => query.get(key) ?? undefined;
  const agent = text({ placeholder: "all, or core-*", suggest: suggestAgents })(given("agent"));
  const monitor = text({ placeholder: "all, or port*" })(given("monitor"));
  const kind = choice([
    ["", "All"],
    ["value", "Values"],
    ["trap", "Traps"],
    ["unreachable", "Failed polls"],
    ["alarm", "Alarms"],
    ["alert", "Alerts"],
  ])(given("kind"));
  let search = given("q") ?? "";
  /** @param {Keys} record */
  const isFound = (record) => !search || hasText(record, search.toLowerCase());
  /** The filter that the collector applies. @type {Keys | undefined} */
  let followed;
  let connection = new AbortController();
  let link = { open: false, trouble: "" };

  const state = h("span", { role: "status" });
  const tally = h("span", { class: "muted small" });
  const quiet = empty(
    "Waiting for records",
    "They show here as monitors make them. A filter passes only what is news, so quiet can be good.",
  );
  const pauser = button("Pause", () => setPaused(!rows.paused), { class: "small" });

  function draw() {
    rows.draw();
    quiet.hidden = [...rows.body.rows].some((row) => !row.hidden);
    const flowing = rows.paused ? badge("Paused", "info") : badge("Live", "good");
    patch(
      state,
      link.open ? flowing : badge(link.trouble || "Connecting…", link.trouble ? "warn" : "plain"),
    );
    patch(
      tally,
      plural(rows.received, "record"),
      rows.paused && ` · ${count(rows.waiting.length)} waiting`,
      rows.skipped > 0 && ` · ${count(rows.skipped)} not shown; a narrower filter would show them`,
    );
  }

  async function keepDrawing() {
    while (!signal.aborted) {
      const added = rows.paused ? 0 : rows.waiting.length;
      draw();
      await pause(DRAW_EVERY_MS + added * REST_MS_A_ROW);
    }
  }

  /** @param {boolean} paused */
  function setPaused(paused) {
    rows.paused = paused;
    patch(pauser, paused ? "Resume" : "Pause");
    draw();
  }

  function connect() {
    if (signal.aborted) return;
    const filter = { agent: agent.read(), monitor: monitor.read(), kind: kind.read() };
    keepInAddress("tail", { ...filter, q: search });
    const [isAgent, isMonitor] = [glob(filter.agent), glob(filter.monitor)];
    rows.showOnly(
      (record) =>
        isAgent(record.agent) &&
        isMonitor(record.monitor) &&
        (filter.kind ?? record.kind) === record.kind &&
        isFound(record),
    );
    draw();
    if (same(filter, followed)) return;
    followed = filter;
    connection.abort();
    connection = new AbortController();
    link = { open: false, trouble: "" };
    void followTail(filter, AbortSignal.any([signal, connection.signal]), {
      opened: () => (link = { open: true, trouble: "" }),
      broke: (reason) => (link = { open: false, trouble: `Reconnecting… ${reason}` }),
      take: (lines) => rows.take(search ? lines.filter((line) => isFound(parseJson(line))) : lines),
    });
  }

  // A row that has the focus must not scroll away, or be thrown out.
  rows.body.addEventListener("focusin", () => setPaused(true));
  connect();
  void keepDrawing();

  const find = searchBox("Text in the record", search, (typed) => {
    search = typed;
    connect();
  });
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      ["Time", "Agent", "Monitor", "Record"].map((title) => h("th", { scope: "col" }, title)),
    ),
  );
  return stack(
    heading(
      "Live tail",
      "Records as they are made, the newest first. Click a time to see the whole record.",
    ),
    h(
      "div",
      { class: "toolbar" },
      find,
      h(
        "div",
        { class: "tail-filter", oninput: debounce(connect, 400) },
        labelled({ label: "Agent" }, agent),
        labelled({ label: "Monitor" }, monitor),
        labelled({ label: "Kind" }, kind),
      ),
    ),
    card("", [
      h(
        "header",
        {},
        h("div", { class: "row" }, state, tally),
        h(
          "div",
          { class: "row" },
          pauser,
          button("Clear", () => rows.clear(), { class: "small" }),
        ),
      ),
      h("div", { class: "table tail" }, h("table", {}, head, rows.body)),
      quiet,
    ]),
  );
}
