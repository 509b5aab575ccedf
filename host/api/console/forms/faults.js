// Puts the collector's faults beside the fields that they are about.

import { h, newId } from "../lib/dom.js";

/**
 * @import { Fault } from "../lib/types.js"
 * @import { Control } from "./inputs.js"
 */

/** Splits `monitors."a.b".filters[0]` into its keys and positions. @param {string} path */
function stepsOf(path) {
  const steps = path.matchAll(/"((?:[^"\\]|\\.)*)"|[^.[\]"]+/g);
  return [...steps].map(([plain, quoted]) => quoted?.replace(/\\(.)/g, "$1") ?? plain);
}

/** @param {HTMLElement} form */
export function clearFaults(form) {
  form.querySelectorAll(".fault").forEach((fault) => fault.remove());
  for (const input of form.querySelectorAll("[aria-invalid]")) {
    input.removeAttribute("aria-invalid");
    input.removeAttribute("aria-errormessage");
  }
}

/** @param {Control} control @param {string} message */
export function markFault(control, message) {
  const fault = h("p", { class: "fault", id: newId(), role: "alert" }, message);
  control.node.closest(".field")?.append(fault);
  control.labelled?.setAttribute("aria-invalid", "true");
  control.labelled?.setAttribute("aria-errormessage", fault.id);
  for (
    let fold = fault.closest("details");
    fold;
    fold = fold.parentElement?.closest("details") ?? null
  ) {
    fold.open = true;
  }
}

/** @param {HTMLElement} form */
export function focusFirstFault(form) {
  const fault = form.querySelector(".fault");
  const input = fault?.parentElement?.querySelector("input, select, textarea");
  if (input instanceof HTMLElement) input.focus();
  fault?.scrollIntoView({ block: "nearest" });
}

/** Marks the inputs that cannot be read, and gives whether there are any. @param {Control} form */
export function markUnreadable(form) {
  form.read();
  /** @type {NodeListOf<HTMLInputElement>} */
  const invalid = form.node.querySelectorAll(":is(input, textarea):invalid:not([hidden] *)");
  for (const node of invalid)
    markFault({ node, labelled: node, read() {} }, node.validationMessage);
  if (invalid.length > 0) focusFirstFault(form.node);
  return invalid.length > 0;
}

/**
 * Gives back the faults that belong to no field.
 * @param {Control} form @param {string[]} base the steps that lead to the form's object
 * @param {Fault[]} faults
 */
export function placeFaults(form, base, faults) {
  return faults.filter(({ path, message }) => {
    const steps = stepsOf(path);
    if (!base.every((step, index) => step === steps[index])) return true;
    let control = form;
    for (const step of steps.slice(base.length)) {
      const inner = control.child?.(step);
      if (!inner) break;
      control = inner;
    }
    if (control !== form) markFault(control, message);
    return control === form;
  });
}
