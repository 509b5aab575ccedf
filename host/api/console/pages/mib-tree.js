// The tree of MIB objects, loaded branch by branch.

import { get } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { icon } from "../ui/icons.js";
import { muted, refusal, toast } from "../ui/widgets.js";

/**
 * @import { MibNode } from "../lib/types.js"
 * @typedef {{ node: MibNode, parent?: Branch, level: number, open: boolean, children?: Branch[] }} Branch
 */

/** Deeper levels would leave no room for the name. */
const DEEPEST_INDENT = 16;
export const MOST_FOUND = 200;

/** @param {MibNode[]} nodes @param {Branch} [parent] @returns {Branch[]} */
const branchesOf = (nodes, parent) =>
  nodes.map((node) => ({ node, parent, level: (parent?.level ?? 0) + 1, open: false }));

/** @param {Branch[]} branches @returns {Branch[]} */
const unfolded = (branches) =>
  branches.flatMap((branch) => [branch, ...(branch.open ? unfolded(branch.children ?? []) : [])]);

/** @param {Branch} branch */
async function open(branch) {
  if (!branch.node.has_children) return;
  branch.children ??= branchesOf(
    (await get("/v1/mib-tree", { parent: branch.node.oid })).items,
    branch,
  );
  branch.open = true;
}

export class MibTree {
  /** @type {Branch[]} */
  #roots = [];
  /** @type {Branch | undefined} */
  #current;
  #loads = 0;
  node = h("div", {
    class: "tree",
    role: "tree",
    "aria-label": "MIB objects",
    "aria-multiselectable": "true",
    onkeydown: (event) => this.#onKey(event),
  });

  /** @param {{ isTicked: (node: MibNode) => boolean, tick: (node: MibNode) => void, visit: (node: MibNode | undefined) => void }} owner */
  constructor(owner) {
    this.owner = owner;
    // A screen reader moves the focus with neither a key nor a click.
    this.node.addEventListener("focusin", ({ target }) => {
      const place = [...this.node.children].findIndex((item) => item === target);
      const branch = unfolded(this.#roots)[place];
      if (branch !== this.#current) this.#moveTo(branch);
    });
  }

  /** Shows the whole tree, opened down to an OID. @param {string} oid */
  async reveal(oid) {
    const load = ++this.#loads;
    if (this.#roots.length === 0) this.node.replaceChildren(h("p", { class: "muted" }, "Loading…"));
    const roots = branchesOf((await get("/v1/mib-tree")).items);
    /** @param {Branch[] | undefined} branches */
    const towards = (branches) =>
      branches?.find(({ node }) => `${oid}.`.startsWith(`${node.oid}.`));
    let reached = roots[0];
    for (let branch = towards(roots); branch; branch = towards(branch.children)) {
      await open(branch);
      reached = branch;
    }
    if (load === this.#loads) this.#replace(roots, reached);
  }

  /** Gives whether more was found than is shown. @param {string} text */
  async search(text) {
    const load = ++this.#loads;
    const { items } = await get("/v1/mib-tree", { q: text, limit: MOST_FOUND + 1 });
    if (load !== this.#loads) return false;
    const roots = branchesOf(items.slice(0, MOST_FOUND));
    this.#replace(roots, roots[0]);
    return items.length > MOST_FOUND;
  }

  /** @param {Branch[]} roots @param {Branch | undefined} current */
  #replace(roots, current) {
    this.#roots = roots;
    this.#current = current;
    this.owner.visit(current?.node);
    this.draw();
    this.node.scrollTop = (this.#currentItem()?.offsetTop ?? 0) - this.node.clientHeight / 2;
  }

  #currentItem() {
    return /** @type {HTMLElement | null} */ (this.node.querySelector("[tabindex='0']"));
  }

  focus() {
    this.#currentItem()?.focus();
  }

  draw() {
    patch(
      this.node,
      unfolded(this.#roots).map((branch) => this.#item(branch)),
    );
  }

  /** @param {Branch} branch */
  #item(branch) {
    const { node, level } = branch;
    /** @param {MouseEvent} event */
    const onclick = ({ target, detail }) => {
      const part = target instanceof Element ? target.closest(".twist, .tick") : null;
      this.#moveTo(branch);
      if (part?.matches(".tick")) this.owner.tick(node);
      else if (part || detail === 2) void this.#setOpen(branch, !branch.open);
    };
    return h(
      "div",
      {
        role: "treeitem",
        "data-key": `${level} ${node.oid}`,
        tabindex: branch === this.#current ? 0 : -1,
        onclick,
        "aria-label": node.name,
        "aria-description": node.kind,
        "aria-level": level,
        "aria-checked": String(this.owner.isTicked(node)),
        "aria-expanded": node.has_children && String(branch.open),
      },
      Array.from({ length: Math.min(level - 1, DEEPEST_INDENT) }, () =>
        h("span", { class: "indent" }),
      ),
      h("span", { class: "twist" }, node.has_children && icon("chevron")),
      h("span", { class: "tick" }, icon("check")),
      h(
        "span",
        { class: "clip" },
        node.name,
        " ",
        muted(branch.parent ? node.oid.slice(branch.parent.node.oid.length + 1) : node.module),
      ),
      node.kind !== "branch" && h("span", { class: "kind" }, node.kind),
    );
  }

  /** @param {Branch | undefined} branch */
  #moveTo(branch) {
    if (!branch) return;
    if (branch !== this.#current) this.owner.visit(branch.node);
    this.#current = branch;
    this.draw();
    this.focus();
  }

  /** @param {Branch} branch @param {boolean} wanted */
  async #setOpen(branch, wanted) {
    if (wanted) await open(branch).catch((error) => toast(refusal(error).message, "bad"));
    else branch.open = false;
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const branch = this.#current;
    if (!branch || event.altKey || event.ctrlKey || event.metaKey) return;
    const shown = unfolded(this.#roots);
    const place = shown.indexOf(branch);
    /** @type {Record<string, () => unknown>} */
    const actions = {
      ArrowDown: () => this.#moveTo(shown[place + 1]),
      ArrowUp: () => this.#moveTo(shown[place - 1]),
      Home: () => this.#moveTo(shown[0]),
      End: () => this.#moveTo(shown.at(-1)),
      ArrowRight: () =>
        branch.open ? this.#moveTo(branch.children?.[0]) : this.#setOpen(branch, true),
      ArrowLeft: () => (branch.open ? this.#setOpen(branch, false) : this.#moveTo(branch.parent)),
      Enter: () => this.#setOpen(branch, !branch.open),
      " ": () => this.owner.tick(branch.node),
    };
    const action = actions[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
