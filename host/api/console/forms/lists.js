// Inputs for lists and for tables of keys.

import { fill, h } from "../lib/dom.js";
import { isObject, toJson } from "../lib/json.js";
import { icon } from "../ui/icons.js";
import { button } from "../ui/widgets.js";
import { text, textBox } from "./inputs.js";

/**
 * @import { Control, Input, TextOptions } from "./inputs.js"
 * @typedef {TextOptions & { parse?: (typed: string) => unknown, keepEmpty?: boolean,
 *   create?: { label: string, action: () => Promise<string | undefined> } }} WordOptions
 */

/** @param {unknown} item */
const spelled = (item) => (isObject(item) ? toJson(item) : String(item));

/** A list of short values. Enter adds one; what is still in the box counts too. @param {WordOptions} [options] @returns {Input} */
export const words =
  (options = {}) =>
  (initial) => {
    const { parse = String, keepEmpty, create } = options;
    /** @type {unknown[]} */
    let items = [initial ?? []].flat();
    const { input, list } = textBox(options);
    const chips = h("span", { class: "chips" });

    /** @param {unknown[]} next */
    function set(next) {
      items = next;
      input.placeholder = items.length > 0 ? "Add…" : (options.placeholder ?? "");
      fill(
        chips,
        items.map((item, index) =>
          h(
            "span",
            { class: "chip" },
            spelled(item),
            button(
              icon("close"),
              () => {
                set(items.toSpliced(index, 1));
                input.focus();
              },
              { "aria-label": `Remove ${spelled(item)}` },
            ),
          ),
        ),
      );
    }
    /** @param {string} typed */
    const parsed = (typed) =>
      typed
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean)
        .map((line) => parse(line));
    /** @param {string} typed */
    function add(typed) {
      input.value = "";
      set([...items, ...parsed(typed)]);
    }

    input.onkeydown = (event) => {
      if (event.key === "Enter" && input.value !== "") {
        event.preventDefault();
        add(input.value);
      } else if (event.key === "Backspace" && input.value === "" && !event.repeat) {
        set(items.slice(0, -1));
      }
    };
    input.oninput = (event) => {
      if (event instanceof InputEvent && event.inputType === "insertReplacementText")
        add(input.value);
    };
    input.onpaste = (event) => {
      const pasted = event.clipboardData?.getData("text") ?? "";
      if (!pasted.includes("\n")) return;
      event.preventDefault();
      add(input.value + pasted);
    };
    set(items);

    function read() {
      const all = [...items, ...parsed(input.value)];
      return all.length > 0 || keepEmpty ? all : undefined;
    }
    const creator =
      create &&
      button(create.label, async () => add(`${input.value}\n${(await create.action()) ?? ""}`));
    return {
      node: h(
        "div",
        { class: "beside" },
        h("div", { class: `words ${options.mono ? "mono" : ""}` }, chips, input, list),
        creator,
      ),
      labelled: input,
      read,
    };
  };

/** Rows that can be added and removed. @param {Input} input @param {string} noun @param {string} [style] @returns {Input} */
export const rows =
  (input, noun, style = "boxed") =>
  (initial) => {
    /** @type {Control[]} */
    let controls = [];
    const list = h("div", { class: "rows" });

    /** @param {unknown} value */
    function add(value) {
      const control = input(value);
      const node = h(
        "div",
        { class: `item ${style}` },
        h("div", { class: "field" }, control.node),
        button(
          icon("close"),
          () => {
            controls = controls.filter((other) => other !== control);
            node.remove();
            adder.focus();
          },
          { class: "quiet", "aria-label": `Remove this ${noun}` },
        ),
      );
      controls.push(control);
      list.append(node);
      return node;
    }
    const adder = button(
      [icon("plus"), `Add ${noun}`],
      () => {
        const first = add(undefined).querySelector("input, select");
        if (first instanceof HTMLElement) first.focus();
      },
      { class: "small" },
    );
    for (const value of [initial ?? []].flat()) add(value);

    const filled = () => controls.filter((control) => control.read() !== undefined);
    return {
      node: h("div", {}, list, adder),
      read: () => (filled().length > 0 ? filled().map((control) => control.read()) : undefined),
      child: (step) => filled()[Number(step)],
    };
  };

/**
 * Keys that the user names, each with a value.
 * @param {string} noun @param {TextOptions} keyOptions @param {Input} valueInput
 * @param {unknown} [blank] stands for a value that is left empty
 * @returns {Input}
 */
export const pairs =
  (noun, keyOptions, valueInput, blank = "") =>
  (initial) => {
    /** @type {Control[]} */
    const keys = [];
    /** @type {Input} */
    function pair([initialKey, initialValue] = []) {
      const key = text(keyOptions)(initialKey);
      const value = valueInput(initialValue);
      keys.push(key);
      key.labelled?.setAttribute("aria-label", `Key of the ${noun}`);
      value.labelled?.setAttribute("aria-label", `Value of the ${noun}`);
      function read() {
        if (key.read() === undefined && value.read() === undefined) return undefined;
        return [key.read() ?? "", value.read() ?? blank];
      }
      return { node: h("div", { class: "pair" }, key.node, value.node), read, child: value.child };
    }
    const list = rows(
      pair,
      noun,
      typeof blank === "string" ? "bare" : "boxed",
    )(Object.entries(initial ?? {}));
    /** @returns {[string, unknown][]} */
    const entries = () => list.read() ?? [];
    /** An object holds a key once, so the earlier value would be lost. */
    function refuseRepeats() {
      const seen = new Set();
      for (const { labelled: box, read } of keys) {
        if (!(box instanceof HTMLInputElement && list.node.contains(box))) continue;
        const key = read();
        box.setCustomValidity(key && seen.has(key) ? `Another ${noun} has this key.` : "");
        seen.add(key);
      }
    }
    function read() {
      refuseRepeats();
      const all = entries();
      return all.length > 0 ? Object.fromEntries(all) : undefined;
    }
    return {
      node: list.node,
      read,
      child: (step) => list.child?.(String(entries().findIndex(([key]) => key === step))),
    };
  };
