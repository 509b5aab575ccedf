// Inputs for single values. One that is left alone gives back exactly what it was given.

import { fill, h, newId } from "../lib/dom.js";
import { isObject, parseJson, toJson } from "../lib/json.js";
import { debounce } from "../lib/timing.js";
import { refusal } from "../ui/widgets.js";

/**
 * @typedef {object} Control
 * @property {HTMLElement} node
 * @property {() => any} read `undefined` leaves the key out
 * @property {HTMLElement} [labelled] what a label points to, if there is one such element
 * @property {(step: string) => Control | undefined} [child] by key or position, to place a fault
 */

/**
 * @typedef {(initial: any) => Control} Input
 * @typedef {string | [value: string, label: string]} Option
 * @typedef {Option[] | ((typed: string) => Promise<Option[]>)} Suggestions
 * @typedef {{ placeholder?: string, suggest?: Suggestions, mono?: boolean }} TextOptions
 */

export const MASK = "********";

/** @param {Option} option @returns {[string, string]} */
const pairOf = (option) => (typeof option === "string" ? [option, option] : option);

/** @param {Option[]} options */
function optionNodes(options) {
  return options.map(pairOf).map(([value, label]) => h("option", { value }, label));
}

/** A text box with its list of suggestions. @param {TextOptions} options */
export function textBox({ placeholder, suggest, mono }) {
  const list = suggest && h("datalist", { id: newId() });
  const input = h("input", {
    type: "text",
    class: mono && "mono",
    placeholder,
    list: list?.id,
    spellcheck: "false",
    autocomplete: "off",
  });
  if (list && Array.isArray(suggest)) fill(list, optionNodes(suggest));
  if (list && typeof suggest === "function") {
    input.addEventListener(
      "input",
      debounce(async () => {
        const typed = input.value;
        // Typing works without suggestions, and the banner tells of a collector that is away.
        const options = await suggest(typed.trim()).catch((error) => refusal(error) && []);
        if (typed === input.value) fill(list, optionNodes(options));
      }),
    );
  }
  return { input, list };
}

/**
 * @param {HTMLInputElement | HTMLTextAreaElement} element @param {unknown} initial
 * @param {(text: string) => unknown} parse @returns {Control}
 */
function typedInto(element, initial, parse, shown = String(initial ?? "")) {
  element.value = shown;
  const untouched = element.value;
  function read() {
    if (element.value === untouched) return initial;
    return element.value === "" ? undefined : parse(element.value);
  }
  return { node: element, labelled: element, read };
}

/** @param {TextOptions} [options] @returns {Input} */
export const text =
  (options = {}) =>
  (initial) => {
    const { input, list } = textBox(options);
    const control = typedInto(input, initial, (typed) => typed.trim() || typed);
    return list ? { ...control, node: h("div", {}, input, list) } : control;
  };

/** What is no number stays text, for the collector to refuse in its own words. @param {string} typed */
export function toNumber(typed) {
  const trimmed = typed.trim();
  if (/^-?[1-9]\d*$/.test(trimmed)) return parseJson(trimmed);
  return trimmed && Number.isFinite(Number(trimmed)) ? Number(trimmed) : typed;
}

/** @param {number | string} [placeholder] @returns {Input} */
export const number = (placeholder) => (initial) =>
  typedInto(textBox({ placeholder: placeholder?.toString() }).input, initial, toNumber);

/** @param {string} [placeholder] @returns {Input} */
export const lines = (placeholder) => (initial) =>
  typedInto(
    h("textarea", { class: "mono", rows: 4, spellcheck: "false", placeholder }),
    initial,
    String,
  );

/** @param {boolean} [multiline] @returns {Input} */
export const secret =
  (multiline = false) =>
  (initial) => {
    const element = multiline
      ? h("textarea", { class: "mono", rows: 4, spellcheck: "false" })
      : h("input", { type: "password", autocomplete: "new-password" });
    // The mask is not the secret, so typing replaces it rather than adds to it.
    element.addEventListener("beforeinput", () => {
      if (element.value === MASK) element.value = "";
    });
    return typedInto(element, initial, String);
  };

/** For shapes that no other input can show. @type {Input} */
export function json(initial) {
  const element = h("textarea", {
    class: "mono",
    rows: 4,
    spellcheck: "false",
    placeholder: "JSON",
  });
  /** @param {string} typed */
  function parse(typed) {
    try {
      return parseJson(typed);
    } catch {
      return undefined;
    }
  }
  const control = typedInto(element, initial, parse, toJson(initial, 2) ?? "");
  element.oninput = () => {
    const broken = element.value.trim() !== "" && parse(element.value) === undefined;
    element.setCustomValidity(broken ? "This is not valid JSON." : "");
  };
  return control;
}

/** A template, or as JSON a list of them. @param {string} placeholder @returns {Input} */
export const template = (placeholder) => (initial) =>
  (Array.isArray(initial) ? json : text({ placeholder }))(initial);

/** @param {boolean} [byDefault] @returns {Input} */
export const flag =
  (byDefault = false) =>
  (initial) => {
    const box = h("input", { type: "checkbox", checked: initial ?? byDefault });
    function read() {
      if (box.checked === (initial ?? byDefault)) return initial;
      return box.checked === byDefault ? undefined : box.checked;
    }
    return { node: box, labelled: box, read };
  };

/** The value `""` leaves the key out. @param {Option[]} options @returns {Input} */
export const choice = (options) => (initial) => {
  const known = initial === undefined || options.some((option) => pairOf(option)[0] === initial);
  const select = h("select", {}, optionNodes(known ? options : [...options, String(initial)]));
  if (initial !== undefined) select.value = initial;
  return { node: select, labelled: select, read: () => select.value || undefined };
};

/**
 * Shows a value in another shape than it is stored in.
 * @param {Input} input @param {(stored: any) => unknown} toForm @param {(shown: any) => unknown} fromForm
 * @returns {Input}
 */
export const reshaped = (input, toForm, fromForm) => (initial) => {
  const control = input(initial === undefined ? undefined : toForm(initial));
  function read() {
    const value = control.read();
    return value === undefined ? undefined : fromForm(value);
  }
  return { ...control, read };
};

/** A table that may be written as the value of one key alone. @param {Input} input @param {string} key */
export const shorthand = (input, key) =>
  reshaped(
    input,
    (stored) => (isObject(stored) ? stored : { [key]: stored }),
    (shown) => (key in shown && Object.keys(shown).length === 1 ? shown[key] : shown),
  );
