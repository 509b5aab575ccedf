// Labelled fields that together edit one object.

import { fill, h, newId } from "../lib/dom.js";
import { flag, json } from "./inputs.js";

/**
 * @import { Keys } from "../lib/types.js"
 * @import { Control, Input } from "./inputs.js"
 */

/**
 * @typedef {object} Field
 * @property {string} key
 * @property {string} label
 * @property {Input} input
 * @property {string} [help]
 * @property {boolean} [wide]
 * @property {boolean} [advanced]
 * @property {(values: Keys) => boolean} [when] a field that does not apply is hidden, and its key left out
 * @property {{ key: string, input: (value: any) => Input | undefined }} [follows]
 *   takes another input whenever that key changes
 */

/** @param {string} help @returns {Field} */
export const enabledField = (help) => ({
  key: "enabled",
  label: "Enabled",
  input: flag(true),
  help,
});

/** Puts fields under "Advanced". @param {Field[]} fields */
export const advanced = (fields) => fields.map((field) => ({ ...field, advanced: true }));

/** @param {Pick<Field, "label" | "help" | "wide">} field @param {Control} control */
export function labelled({ label, help, wide }, control) {
  const id = newId();
  const target = control.labelled;
  const hint = help && h("p", { class: "help", id: `${id}-help` }, help);
  const style = `field ${wide ? "wide" : ""}`;
  if (!target) {
    return h(
      "div",
      { class: style, role: "group", "aria-labelledby": id },
      h("span", { class: "label", id }, label),
      hint,
      control.node,
    );
  }
  target.id = id;
  if (hint) target.setAttribute("aria-describedby", hint.id);
  if (target.matches("[type=checkbox]")) {
    return h("div", { class: `${style} flag` }, h("label", {}, control.node, label), hint);
  }
  return h("div", { class: style }, h("label", { for: id }, label), control.node, hint);
}

/** Keys that no field shows are kept, and offered as JSON. @param {Field[]} fields @returns {Input} */
export const group = (fields) => (given) => {
  /** @type {Keys} */
  const initial = given ?? {};
  const parts = fields.map((field) => {
    const control = field.input(initial[field.key]);
    const node = h("div", { class: "part" }, labelled(field, control));
    return {
      field,
      control,
      node,
      followed: /** @type {{ value: unknown } | undefined} */ (undefined),
      absent: false,
    };
  });
  const shown = () => parts.filter((part) => !part.node.hidden);

  /** @param {(typeof parts)[number]} part @param {Keys} values */
  function follow(part, values) {
    const { follows, key } = part.field;
    if (!follows || (part.followed && part.followed.value === values[follows.key])) return;
    const value = values[follows.key];
    const input = follows.input(value);
    const start = !part.followed || value === initial[follows.key] ? initial[key] : undefined;
    part.followed = { value };
    part.absent = !input;
    part.control = (input ?? part.field.input)(start);
    fill(part.node, labelled(part.field, part.control));
  }
  function adjust() {
    const values = Object.fromEntries(
      parts.map(({ field, control }) => [field.key, control.read()]),
    );
    for (const part of parts) {
      follow(part, values);
      part.node.hidden = part.absent || part.field.when?.(values) === false;
    }
  }
  adjust();
  const unshown = Object.entries(initial).filter(
    ([key, value]) => value !== undefined && !shown().some(({ field }) => field.key === key),
  );
  const others = unshown.length > 0 ? json(Object.fromEntries(unshown)) : undefined;

  function read() {
    const known = shown().map(({ field, control }) => [field.key, control.read()]);
    const rest = Object.entries(others?.read() ?? {});
    const entries = [...known, ...rest].filter(([, value]) => value !== undefined);
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }

  const plain = parts.filter(({ field }) => !field.advanced);
  const rare = parts.filter(({ field }) => field.advanced);
  const inUse = rare.filter(({ field }) => initial[field.key] !== undefined).length;
  /** @param {typeof parts} some */
  const grid = (some) =>
    h(
      "div",
      { class: "fields" },
      some.map((part) => part.node),
    );
  const node = h(
    "div",
    { class: "group", oninput: adjust, onchange: adjust },
    grid(plain),
    others && h("div", { class: "others" }, labelled({ label: "Other keys" }, others)),
    rare.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, "Advanced", inUse > 0 && h("span", { class: "muted" }, ` · ${inUse} set`)),
        grid(rare),
      ),
  );
  return { node, read, child: (step) => shown().find(({ field }) => field.key === step)?.control };
};
