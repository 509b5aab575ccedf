// The dialog that edits an entry: the form, then the diff, then the change.

import { ApiError, getTagged, pathOf, write } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { nounOf } from "../lib/format.js";
import { isObject, same } from "../lib/json.js";
import { merge } from "../lib/merge.js";
import { isAdmin } from "../lib/session.js";
import { Dialog } from "../ui/dialog.js";
import { changeView, diffView, warningsOf } from "../ui/diff.js";
import { button, notice, problem, refusal, toast } from "../ui/widgets.js";
import { clearFaults, focusFirstFault, markFault, markUnreadable, placeFaults } from "./faults.js";
import { labelled } from "./group.js";
import { MASK, text } from "./inputs.js";

/**
 * @import { Child } from "../lib/dom.js"
 * @import { Applied, Keys, Kind } from "../lib/types.js"
 * @import { Input } from "./inputs.js"
 * @typedef {{ data: Keys, etag: string }} Stored
 * @typedef {{ name?: string, keys?: Keys, intro?: string }} Draft
 */

/**
 * The paths of the stored secrets that an edit replaces.
 * @param {unknown} stored @param {any} edited @param {string[]} path @returns {string[][]}
 */
function replacedSecrets(stored, edited, path = []) {
  if (!isObject(stored))
    return typeof stored === "string" && stored.includes(MASK) && edited !== stored ? [path] : [];
  return Object.entries(stored).flatMap(([key, inner]) =>
    replacedSecrets(inner, edited?.[key], [...path, key]),
  );
}

export class Editor {
  #fields = h("div");
  /** @type {{ name: string, keys: Keys } | undefined} */
  #saved;
  /** The paths of the settings that someone else has changed too. @type {string[][]} */
  #conflicts = [];

  /** @param {Kind} kind @param {Input} form @param {Draft} draft @param {Stored} [stored] */
  constructor(kind, form, draft, stored) {
    this.kind = kind;
    this.form = form;
    this.stored = stored;
    this.nameControl = text()(draft.name);
    this.control = form(stored?.data ?? draft.keys);
    fill(this.#fields, this.control.node);
    this.sheet = h(
      "fieldset",
      { class: "stack", disabled: !isAdmin() },
      draft.intro && notice("info", draft.intro),
      !stored &&
        labelled({ label: "Name", help: "Letters, digits and - _ . : @" }, this.nameControl),
      this.#fields,
    );
    const verb = isAdmin() ? "Edit " : "The ";
    this.dialog = new Dialog(
      stored ? `${verb}${nounOf(kind)} ${draft.name}` : `New ${nounOf(kind)}`,
      "wide",
    );
    const untouched = [this.#name, this.#keys];
    this.dialog.guard(() => !same(untouched, [this.#name, this.#keys]));
    this.#showForm();
    /** Gives the entry, if it was saved. */
    this.done = this.dialog.closed.then(() => this.#saved);
  }

  /** @returns {string} */
  get #name() {
    return this.nameControl.read() ?? "";
  }

  /** @returns {Keys} */
  get #keys() {
    return this.control.read() ?? {};
  }

  #showForm() {
    this.dialog.show(
      this.sheet,
      isAdmin() ? { label: "Review changes", action: () => this.#review() } : undefined,
    );
  }

  async #review() {
    clearFaults(this.sheet);
    if (!this.#name) {
      markFault(this.nameControl, "Give it a name.");
      return focusFirstFault(this.sheet);
    }
    if (markUnreadable(this.control)) return;
    const preview = await this.#put(true);
    if (!preview) return;
    if (preview.diff.length === 0) return this.dialog.tell(notice("info", "Nothing has changed."));
    const contested = this.#contested();
    this.dialog.show(
      [
        h("p", {}, "This takes effect as soon as you apply it."),
        contested.length > 0 &&
          notice(
            "warn",
            `This overwrites what someone else has just saved as ${contested.join(", ")}.`,
          ),
        warningsOf(preview),
        diffView(preview.diff),
      ],
      {
        label: contested.length > 0 ? "Overwrite" : "Apply",
        danger: contested.length > 0,
        action: () => this.#apply(),
      },
      button("Back", () => this.#showForm()),
    );
  }

  /** Those of the conflicts in which the form still has a value of its own. */
  #contested() {
    const stored = this.stored?.data;
    if (!stored) return [];
    /** @param {any} keys @param {string[]} steps @returns {unknown} */
    const at = (keys, steps) => steps.reduce((inner, step) => inner?.[step], keys);
    const keys = this.#keys;
    const own = this.#conflicts.filter((steps) => !same(at(keys, steps), at(stored, steps)));
    return [...new Set(own.map((steps) => steps.join(".")))];
  }

  async #apply() {
    const applied = await this.#put(false);
    if (!applied) return;
    this.#saved = { name: this.#name, keys: this.#keys };
    this.dialog.close();
    toast(`Saved ${nounOf(this.kind)} ${this.#name} as revision ${applied.revision}.`);
  }

  /** On a refusal, goes back to the form and says why. @param {boolean} dryRun @returns {Promise<Applied | undefined>} */
  async #put(dryRun) {
    /** @type {Record<string, string>} */
    const headers = this.stored ? { "If-Match": this.stored.etag } : { "If-None-Match": "*" };
    try {
      return await write("PUT", pathOf(this.kind, this.#name), {
        query: { "dry-run": dryRun, detail: dryRun },
        headers,
        body: this.#keys,
      });
    } catch (error) {
      const refused = refusal(error);
      if (refused.status !== 412 && refused.faults.length === 0) throw refused;
      this.#showForm();
      if (refused.status !== 412) this.#showFaults(refused);
      else if (this.stored) this.dialog.tell(await this.#catchUp(this.stored));
      else markFault(this.nameControl, `Another ${nounOf(this.kind)} has this name.`);
      focusFirstFault(this.sheet);
      return undefined;
    }
  }

  /** @param {ApiError} refused */
  #showFaults({ status, faults, omitted }) {
    const errors = placeFaults(this.control, [this.kind, this.#name], faults);
    if (errors.length > 0)
      this.dialog.tell(problem(new ApiError(status, { errors, errors_omitted: omitted })));
  }

  /** Takes in what someone else has done to the entry meanwhile. @param {Stored} base @returns {Promise<Child>} */
  async #catchUp(base) {
    const { kind } = this;
    try {
      this.stored = await getTagged(pathOf(kind, this.#name));
    } catch (error) {
      if (refusal(error).status !== 404) throw error;
      this.stored = undefined;
      return notice(
        "warn",
        h("strong", {}, `Someone else has deleted this ${nounOf(kind)}. `),
        "Your input is kept. Applying it creates the entry again.",
      );
    }
    const theirs = this.stored.data;
    const before = this.form(base.data).read() ?? {};
    const mine = this.#keys;
    const { value, conflicts } = merge(before, mine, this.form(theirs).read() ?? {});
    // Their secrets are masked, so any that this user replaces may be one that they have changed.
    this.#conflicts.push(...conflicts, ...replacedSecrets(before, mine));
    this.control = this.form(value);
    fill(this.#fields, this.control.node);
    const contested = this.#contested();
    return notice(
      "warn",
      h(
        "p",
        {},
        h("strong", {}, `Someone else has changed this ${nounOf(kind)}. `),
        "Nothing of yours was applied. The form now has their changes, below, with yours on top. Review it again.",
      ),
      contested.length > 0 && h("p", {}, `Yours would overwrite their ${contested.join(", ")}.`),
      changeView({
        kind,
        name: this.#name,
        action: "update",
        before: base.data,
        after: theirs,
        secrets: same(base.data, theirs) ? ["a secret"] : [],
      }),
    );
  }
}
