// The small parts that pages are made of.

import { ApiError, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago, count, dateTime } from "../lib/format.js";
import { isAdmin } from "../lib/session.js";
import { debounce } from "../lib/timing.js";

/**
 * @import { Query } from "../lib/api.js"
 * @import { Attributes, Child } from "../lib/dom.js"
 * @import { Tone } from "../lib/types.js"
 */

const TOAST_MS = 5000;
const MOST_TOASTS = 3;

/** @param {Child} message @param {Tone} [tone] */
export function toast(message, tone = "good") {
  const toasts = document.getElementById("toasts");
  const node = h("div", { class: `toast ${tone}` }, message);
  toasts?.append(node);
  if (toasts && toasts.children.length > MOST_TOASTS) toasts.firstElementChild?.remove();
  setTimeout(() => node.remove(), TOAST_MS);
}

/**
 * A refusal that the action does not show itself appears as a toast.
 * @param {Child} label @param {() => unknown} action @param {Attributes} [attributes]
 */
export function button(label, action, attributes = {}) {
  async function onclick() {
    try {
      await action();
    } catch (error) {
      toast(refusal(error).message, "bad");
    }
  }
  return h("button", { type: "button", onclick, ...attributes }, label);
}

/** A button that a `read` token cannot press. @type {typeof button} */
export function writeButton(label, action, attributes = {}) {
  const barred = isAdmin() ? {} : { disabled: true, title: "Your token may only read." };
  return button(label, action, { ...attributes, ...barred });
}

/**
 * A `writeButton` in a table. Every row has one alike, so a screen reader also hears its subject.
 * @param {string} verb @param {string} subject @param {() => unknown} action
 */
export const rowButton = (verb, subject, action) =>
  writeButton(verb, action, { class: "small", "aria-label": `${verb} ${subject}` });

/** Anything but the collector's refusal is a bug, and is thrown on. @param {unknown} error */
export function refusal(error) {
  if (error instanceof ApiError) return error;
  throw error;
}

/** @param {Child} label @param {Tone} [tone] */
export const badge = (label, tone = "plain") => h("span", { class: `badge ${tone}` }, label);

/** @param {Child[]} children */
export const muted = (...children) => h("span", { class: "muted" }, children);

/** @param {Child} text */
export const mono = (text) => h("span", { class: "mono" }, text);

/** A second, smaller line. @param {Child} text */
export const aside = (text) => (text ? h("div", { class: "muted small" }, text) : undefined);

/** @param {Child[]} children */
export const row = (...children) => h("div", { class: "row" }, children);

/** @param {Child[]} children */
export const stack = (...children) => h("div", { class: "stack" }, children);

/** @param {string | undefined} time */
export const since = (time) =>
  time ? h("time", { datetime: time, title: dateTime(time) }, ago(time)) : muted("–");

/** @param {Record<string, unknown> | undefined} labels */
export function labelList(labels) {
  return h(
    "span",
    { class: "labels" },
    Object.entries(labels ?? {}).map(([key, value]) =>
      h("span", { class: "tag" }, muted(`${key}=`), String(value)),
    ),
  );
}

/** @param {Child} label @param {string} page @param {Query} [query] @param {Attributes} [attributes] */
export function link(label, page, query = {}, attributes = {}) {
  return h("a", { href: withQuery(`#/${page}`, query), ...attributes }, label);
}

/** Keeps a page's filters in its address, without loading it anew. @param {string} page @param {Query} query */
export function keepInAddress(page, query) {
  history.replaceState(null, "", withQuery(`#/${page}`, query));
}

/** @param {Tone} tone @param {Child[]} children */
export function notice(tone, ...children) {
  return h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, children);
}

/** What the collector refused, with every fault that it names. @param {unknown} error */
export function problem(error) {
  const { message, faults, omitted } = refusal(error);
  if (faults.length === 0) return notice("bad", message);
  return notice(
    "bad",
    h(
      "ul",
      {},
      faults.map((fault) =>
        h("li", {}, fault.path && h("strong", {}, `${fault.path}: `), fault.message),
      ),
      omitted > 0 && h("li", {}, `and ${count(omitted)} more`),
    ),
  );
}

/** @param {Child} title @param {Child} about @param {Child[]} actions */
export function heading(title, about, ...actions) {
  return h(
    "header",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, about)),
    row(actions),
  );
}

/** @param {Child} title @param {Child} body @param {Child[]} extras beside the title */
export function card(title, body, ...extras) {
  return h(
    "section",
    { class: "card" },
    title && h("header", {}, h("h2", {}, title), row(extras)),
    body,
  );
}

/** @param {Child[]} children */
export const padded = (...children) => h("div", { class: "padded stack" }, children);

/** @param {string} title @param {Child} advice @param {Child[]} actions */
export function empty(title, advice, ...actions) {
  return h(
    "div",
    { class: "empty" },
    h("h3", {}, title),
    h("p", { class: "muted" }, advice),
    actions.length > 0 && row(actions),
  );
}

/** Terms and their values; those with none are left out. @param {Record<string, Child>} entries */
export function facts(entries) {
  const given = Object.entries(entries).filter(([, value]) => value || value === 0);
  return h(
    "dl",
    { class: "facts" },
    given.map(([term, value]) =>
      h("div", { "data-key": term }, h("dt", {}, term), h("dd", {}, value)),
    ),
  );
}

/** @param {Record<string, string>} pages titles by path @param {string} current */
export function tabs(pages, current) {
  return h(
    "nav",
    { class: "tabs", "aria-label": "Views" },
    Object.entries(pages).map(([page, title]) =>
      link(title, page, {}, { "aria-current": page === current && "page" }),
    ),
  );
}

/** @param {string} label @param {string} value @param {(text: string) => void} search */
export function searchBox(label, value, search) {
  /** @type {HTMLInputElement} */
  const input = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    "aria-keyshortcuts": "/",
    spellcheck: "false",
    value,
    oninput: debounce(() => input.isConnected && search(input.value.trim())),
  });
  return h("div", { class: "search" }, input, h("kbd", { "aria-hidden": "true" }, "/"));
}
