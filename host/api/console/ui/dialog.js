import { fill, h, newId } from "../lib/dom.js";
import { icon } from "./icons.js";
import { button, problem, writeButton } from "./widgets.js";

/**
 * @import { Child } from "../lib/dom.js"
 * @typedef {{ label: string, action: () => unknown, danger?: boolean }} Submit
 */

/** The open dialogs that may hold input. @type {Map<Dialog, () => boolean>} */
const guarded = new Map();

export const hasUnsavedInput = () =>
  [...guarded].some(([dialog, isFilled]) => dialog.node.open && isFilled());

/** @param {() => unknown} action */
export function confirmDiscard(action) {
  if (document.querySelector("dialog.discard[open]")) return;
  const submit = { label: "Discard", danger: true, action };
  const { node } = confirmAction("Discard your changes?", "They have not been applied.", submit);
  node.classList.add("discard");
}

/** A modal dialog whose main button is also what Enter presses. */
export class Dialog {
  #notices = h("div", { class: "stack" });
  #body = h("div", { class: "stack" });
  #footer = h("footer");
  #busy = false;
  /** @type {Submit | undefined} */
  #submit;

  /** @param {string} title @param {"narrow" | "wide"} [size] */
  constructor(title, size = "narrow") {
    const id = newId();
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      if (this.#submit) void this.run(this.#submit.action);
    };
    /** @type {HTMLDialogElement} */
    this.node = h(
      "dialog",
      { class: size, "aria-labelledby": id },
      h(
        "form",
        { onsubmit, novalidate: true },
        h("h2", { id }, title),
        h("div", { class: "dialog-body" }, this.#notices, this.#body),
        this.#footer,
        button(icon("close"), () => this.node.requestClose(), {
          class: "quiet close",
          "aria-label": "Close the dialog",
        }),
      ),
    );
    /** @type {Promise<void>} */
    this.closed = new Promise((resolve) => {
      this.node.onclose = () => {
        this.node.remove();
        guarded.delete(this);
        resolve();
      };
    });
    document.body.append(this.node);
    this.node.showModal();
  }

  /**
   * Asks before Escape or leaving the page discards the input. Escape also closes a list of
   * suggestions, so one too many must not cost the whole form.
   * @param {() => boolean} isFilled
   */
  guard(isFilled) {
    guarded.set(this, isFilled);
    this.node.oncancel = (event) => {
      // A file chooser's event of that name bubbles.
      if (event.target !== this.node || !event.cancelable || !isFilled()) return;
      event.preventDefault();
      confirmDiscard(() => this.close());
    };
  }

  /** @param {Child} body @param {Submit} [submit] @param {Child} [other] in place of Cancel */
  show(body, submit, other) {
    this.#submit = submit;
    const leave = other ?? button(submit ? "Cancel" : "Close", () => this.close());
    const main =
      submit &&
      writeButton(submit.label, () => {}, {
        type: "submit",
        class: submit.danger ? "danger" : "primary",
      });
    this.tell();
    fill(this.#body, body);
    fill(this.#footer, leave, main);
    const fields = this.#body.querySelectorAll("input:enabled, select:enabled, textarea:enabled");
    const first = [...fields].find((field) => field.checkVisibility());
    const target = first ?? (main && !submit.danger ? main : this.#footer.firstElementChild);
    if (target instanceof HTMLElement) target.focus();
  }

  /** Puts notices above the body, in place of the earlier ones. @param {Child[]} notices */
  tell(...notices) {
    fill(this.#notices, notices);
    this.#notices.parentElement?.scrollTo(0, 0);
  }

  /** Runs one action at a time, and shows it if the collector refuses. @param {() => unknown} action */
  async run(action) {
    if (this.#busy) return;
    this.#busy = true;
    this.node.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      this.tell(problem(error));
    } finally {
      this.#busy = false;
      this.node.ariaBusy = null;
    }
  }

  close() {
    this.node.close();
  }
}

/** Asks before an action. @param {string} title @param {Child} consequence @param {Submit} submit */
export function confirmAction(title, consequence, submit) {
  const dialog = new Dialog(title);
  async function action() {
    await submit.action();
    dialog.close();
  }
  dialog.show(h("p", {}, consequence), { ...submit, action });
  return dialog;
}
