// The frame around every page: the sidebar, the connection banner and the routing.

import { hostEvents } from "./lib/api.js";
import { h, patch } from "./lib/dom.js";
import { short } from "./lib/format.js";
import { isAdmin, session } from "./lib/session.js";
import { onStatus, watchStatus } from "./lib/status.js";
import { NAVIGATION, findPage } from "./routes.js";
import { confirmDiscard, hasUnsavedInput } from "./ui/dialog.js";
import { icon } from "./ui/icons.js";
import { themeButton } from "./ui/theme.js";
import { badge, button, notice } from "./ui/widgets.js";

/** @import { Status } from "./lib/types.js" */

/** What the sidebar tells beside a page's title. @type {Record<string, (status: Status) => [number, string]>} */
const TROUBLES = {
  agents: ({ agents }) => [agents.down, "down"],
  outputs: ({ outputs }) => [outputs.filter(({ error }) => error).length, "failing"],
  sources({ sources }) {
    const { failed, held = [] } = Object.groupBy(sources, ({ state }) => state);
    return failed ? [failed.length, "failing"] : [held.length, "held"];
  },
};

/** @param {() => void} signOut @param {AbortSignal} signal */
function sidebar(signOut, signal) {
  const counts = new Map(
    Object.keys(TROUBLES).map((path) => [path, h("span", { class: "nav-count" })]),
  );
  const version = h("span", { class: "muted small" });
  onStatus(signal, (status) => {
    for (const [path, node] of counts) {
      const [number = 0, word] = TROUBLES[path]?.(status) ?? [];
      patch(node, number > 0 && badge(`${short(number)} ${word}`, "bad"));
    }
    patch(version, status.version);
  });
  const links = NAVIGATION.map(({ title, items }) => [
    title && h("div", { class: "nav-title" }, title),
    items
      .filter((item) => isAdmin() || !item.adminOnly)
      .map((item) =>
        h("a", { href: `#/${item.path}` }, icon(item.icon), item.title, counts.get(item.path)),
      ),
  ]);
  const menu = button("Menu", () => setOpen(!bar.classList.contains("open")), {
    class: "menu",
    "aria-expanded": "false",
  });
  const bar = h(
    "aside",
    { class: "sidebar" },
    h(
      "div",
      { class: "brand" },
      h("img", { src: "/console/icon.svg", alt: "" }),
      "Trapline",
      version,
      menu,
    ),
    h("nav", { "aria-label": "Pages", onclick: () => setOpen(false) }, links),
    h(
      "div",
      { class: "account" },
      h(
        "div",
        { class: "who" },
        h("span", { class: "clip" }, session.user?.name),
        badge(isAdmin() ? "can change" : "read only"),
      ),
      themeButton(),
      button([icon("exit"), "Sign out"], signOut, { class: "quiet" }),
    ),
  );
  /** @param {boolean} open */
  function setOpen(open) {
    bar.classList.toggle("open", open);
    menu.setAttribute("aria-expanded", String(open));
  }
  return bar;
}

/** @param {AbortSignal} signal */
function connectionBanner(signal) {
  const banner = h("div", { class: "banner" });
  const lost = () =>
    patch(
      banner,
      notice(
        "bad",
        h("strong", {}, "The collector cannot be reached. "),
        "What you see may be out of date. Trying again…",
      ),
    );
  hostEvents.addEventListener("unreachable", lost, { signal });
  hostEvents.addEventListener("reached", () => patch(banner), { signal });
  return banner;
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  if (event.key !== "/" || event.ctrlKey || event.metaKey) return;
  if (event.target instanceof Element && event.target.closest("input, textarea, select, dialog"))
    return;
  event.preventDefault();
  const boxes = document.querySelectorAll("main input[type=search]");
  const search = [...boxes].find((box) => box.checkVisibility());
  if (search instanceof HTMLInputElement) search.select();
  else location.hash = "#/agents?focus";
}

const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

/** The browser's Back cannot be refused, so it is undone until the user agrees. @param {string} address */
function stayAt(address) {
  history.pushState(null, "", address);
  confirmDiscard(() => {
    closeDialogs();
    history.back();
  });
}

/** @param {AbortSignal} signal @param {() => void} signOut */
export function shell(signal, signOut) {
  watchStatus(signal);
  const main = h("main", { tabindex: -1 });
  const bar = sidebar(signOut, signal);
  let page = new AbortController();

  function route() {
    page.abort();
    page = new AbortController();
    closeDialogs();
    const { title, section, render, name, query } = findPage(location.hash);
    document.title = `${title} · Trapline`;
    for (const link of bar.querySelectorAll("nav a")) {
      link.ariaCurrent = link.getAttribute("href") === `#/${section}` ? "page" : null;
    }
    main.replaceChildren(render({ name, query, signal: AbortSignal.any([signal, page.signal]) }));
    const search = query.has("focus") ? main.querySelector("input") : null;
    (search ?? main).focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  addEventListener("hashchange", ({ oldURL }) => (hasUnsavedInput() ? stayAt(oldURL) : route()), {
    signal,
  });
  addEventListener("beforeunload", (event) => hasUnsavedInput() && event.preventDefault(), {
    signal,
  });
  addEventListener("keydown", focusSearch, { signal });
  route();
  return h(
    "div",
    { class: "shell" },
    button("Skip to the page", () => main.focus(), { class: "skip" }),
    bar,
    h("div", { class: "content" }, connectionBanner(signal), main),
    h("div", { id: "toasts", role: "status" }),
  );
}
