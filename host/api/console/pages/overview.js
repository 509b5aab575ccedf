import { get, write } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { count, milliseconds, percent, short, span, sum } from "../lib/format.js";
import { onStatus, rates, totals } from "../lib/status.js";
import { chart } from "../ui/chart.js";
import { confirmAction } from "../ui/dialog.js";
import { live } from "../ui/live.js";
import { heading, link, notice, refusal, stack, writeButton } from "../ui/widgets.js";
import { firstSteps } from "./first-steps.js";
import { alertsCard, backlogCard, clusterCard, ledgerCard } from "./overview-tables.js";
import { enableSets } from "./ready-sets.js";

/** @import { Page, Status } from "../lib/types.js" */

/** @param {Status} status */
function summary({ agents, round_trips: trips, polls }) {
  const missed = sum(Object.values(polls.missed));
  const reasons = Object.entries(polls.missed).map(([why, number]) => `${why}: ${count(number)}`);
  /** @param {string} label @param {string} value @param {string} tone */
  const figure = (label, value, tone = "") => [
    h("span", { class: "muted" }, label),
    h("strong", { class: tone }, value),
  ];
  return h(
    "div",
    { class: "card summary" },
    link(figure("Agents up", count(agents.up), agents.up > 0 ? "good" : ""), "agents", {
      state: "up",
    }),
    link(figure("Agents down", count(agents.down), agents.down > 0 ? "bad" : ""), "agents", {
      state: "down",
    }),
    link(figure("Not yet known", count(agents.unknown)), "agents", { state: "unknown" }),
    link(
      figure(
        "Mean round trip",
        milliseconds(trips.count ? (1000 * trips.sum_seconds) / trips.count : undefined),
      ),
      "agents",
      { sort: "rtt" },
    ),
    h(
      "div",
      { title: reasons.join(", ") },
      figure("Polls missed", count(missed), missed > 0 ? "warn" : ""),
    ),
  );
}

/** @param {Status} status */
function charts(status) {
  const total = totals(status);
  return h(
    "div",
    { class: "charts" },
    chart("Polls", short(total.answered), "answered", [
      { label: "Answered", color: "first", points: rates("answered") },
      { label: "Failed", color: "bad", points: rates("failed") },
    ]),
    chart("Traps", short(total.traps), "accepted", [
      { label: "Accepted", color: "first", points: rates("traps") },
      { label: "Dropped", color: "bad", points: rates("refused") },
    ]),
    chart("Records", short(total.records), "made", [
      { label: "Made", color: "first", points: rates("records") },
      { label: "Delivered", color: "second", points: rates("delivered") },
    ]),
    chart("Saved by filters", percent(total.filtered, total.filtered + total.passed), "left out", [
      { label: "Left out", color: "first", points: rates("filtered") },
      { label: "Passed", color: "second", points: rates("passed") },
    ]),
  );
}

/** @param {{ name: string }} set */
const outdatedSet = ({ name }) =>
  notice(
    "warn",
    h(
      "div",
      { class: "spread" },
      `The ready set ${name} is out of date.`,
      writeButton("Update it", enableSets, { class: "small" }),
    ),
  );

function resetCounters() {
  confirmAction(
    "Reset the counters?",
    "The totals and the ledger start again from zero, for everyone. No record is affected, nor are the Prometheus metrics.",
    { label: "Reset", action: () => write("POST", "/v1/status/reset") },
  );
}

/** @type {Page} */
export function overviewPage({ signal }) {
  const about = h("span", {}, "Loading…");
  const [guide, figures, outputs, ledger] = [stack(), stack(), stack(), stack()];
  const alerts = live(
    signal,
    () => get("/v1/alerts"),
    ({ items }) => alertsCard(items),
  );
  const cluster = live(signal, () => get("/v1/cluster"), clusterCard, 5000);
  const activity = stack(
    figures,
    h("div", { class: "halves" }, outputs, alerts.node),
    cluster.node,
    ledger,
  );
  activity.hidden = true;

  let hasAskedForModules = false;
  onStatus(signal, (status) => {
    // A new collector takes seconds to compile its modules, which the later steps' forms need.
    if (status.entries.outputs === 0 && !hasAskedForModules) get("/v1/modules").catch(refusal);
    hasAskedForModules = true;
    patch(
      about,
      `Running for ${span(status.uptime_seconds)} · revision ${status.revision} · totals of the last ${span(status.counted_seconds)}`,
    );
    patch(guide, firstSteps(status.entries), status.outdated_sets.map(outdatedSet));
    patch(figures, summary(status), charts(status));
    patch(outputs, backlogCard(status.outputs, status.orphans));
    patch(ledger, ledgerCard(status.ledger));
    activity.hidden = false;
  });
  return stack(
    heading("Overview", about, writeButton("Reset counters", resetCounters)),
    guide,
    activity,
  );
}
