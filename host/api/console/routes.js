// Which page an address shows.

import { h } from "./lib/dom.js";
import { agentPage } from "./pages/agent.js";
import { agentsPage } from "./pages/agents.js";
import { alarmsPage } from "./pages/alarms.js";
import { backlogsPage } from "./pages/backlogs.js";
import { entriesPage } from "./pages/entries.js";
import { historyPage } from "./pages/history.js";
import { mibBrowserPage } from "./pages/mib-browser.js";
import { mibFilesPage } from "./pages/mib-files.js";
import { modulePage } from "./pages/module.js";
import { modulesPage } from "./pages/modules.js";
import { overviewPage } from "./pages/overview.js";
import { profilesPage } from "./pages/profiles.js";
import { recentPage } from "./pages/recent.js";
import { sendersPage } from "./pages/senders.js";
import { tailPage } from "./pages/tail.js";
import { tokensPage } from "./pages/tokens.js";
import { empty } from "./ui/widgets.js";

/**
 * @import { Page } from "./lib/types.js"
 * @import { IconName } from "./ui/icons.js"
 * @typedef {{ path: string, title: string, page: Page, detail?: Page, under?: string }} Route
 */

/** @type {{ title: string, items: (Route & { icon: IconName, adminOnly?: boolean })[] }[]} */
export const NAVIGATION = [
  {
    title: "",
    items: [
      { path: "", title: "Overview", icon: "chart", page: overviewPage },
      { path: "agents", title: "Agents", icon: "device", page: agentsPage, detail: agentPage },
      { path: "alarms", title: "Alarms", icon: "alarm", page: alarmsPage },
      { path: "tail", title: "Live tail", icon: "pulse", page: tailPage },
      { path: "recent", title: "Recent", icon: "list", page: recentPage },
      { path: "mibs", title: "MIB browser", icon: "tree", page: mibBrowserPage },
    ],
  },
  {
    title: "Configure",
    items: [
      { path: "sources", title: "Sources", icon: "radar", page: entriesPage("sources") },
      { path: "monitors", title: "Monitors", icon: "eye", page: entriesPage("monitors") },
      {
        path: "trap-monitors",
        title: "Trap monitors",
        icon: "bell",
        page: entriesPage("trap-monitors"),
      },
      { path: "alarm-rules", title: "Alarm rules", icon: "alarm", page: entriesPage("alarms") },
      { path: "schedules", title: "Schedules", icon: "clock", page: entriesPage("schedules") },
      { path: "credentials", title: "Credentials", icon: "key", page: entriesPage("credentials") },
      { path: "outputs", title: "Outputs", icon: "send", page: entriesPage("outputs") },
    ],
  },
  {
    title: "Manage",
    items: [
      { path: "modules", title: "Modules", icon: "box", page: modulesPage, detail: modulePage },
      { path: "profiles", title: "Profiles", icon: "device", page: profilesPage },
      { path: "history", title: "History", icon: "undo", page: historyPage },
      { path: "tokens", title: "Tokens", icon: "lock", page: tokensPage, adminOnly: true },
    ],
  },
];

/** @type {Route[]} */
const ROUTES = [
  ...NAVIGATION.flatMap((group) => group.items),
  { path: "senders", title: "Unlisted senders", page: sendersPage, under: "agents" },
  { path: "backlogs", title: "Backlogs", page: backlogsPage, under: "outputs" },
  { path: "mib-files", title: "MIB files", page: mibFilesPage, under: "mibs" },
];

/** @type {Route} */
const NOT_FOUND = {
  path: "not-found",
  title: "No such page",
  page: () =>
    empty(
      "No such page",
      "The address may be mistyped.",
      h("a", { href: "#/" }, "Go to the overview"),
    ),
};

/** @param {string} hash such as `#/agents?state=down` or `#/agents?name=sw1` */
export function findPage(hash) {
  const [, path = "", search = ""] = /^#?\/?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  const query = new URLSearchParams(search);
  const route = ROUTES.find((one) => one.path === path) ?? NOT_FOUND;
  const name = query.get("name") ?? "";
  const detail = name ? route.detail : undefined;
  return {
    title: detail ? name : route.title,
    section: route.under ?? route.path,
    render: detail ?? route.page,
    name,
    query,
  };
}
