import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import {
  aside,
  badge,
  button,
  card,
  empty,
  facts,
  keepInAddress,
  labelList,
  mono,
  muted,
  padded,
  problem,
  searchBox,
  stack,
} from "../ui/widgets.js";
import { mibsHeading } from "./mib-files.js";
import { mibSelection } from "./mib-selection.js";
import { MOST_FOUND, MibTree } from "./mib-tree.js";

/**
 * @import { MibNode, Page } from "../lib/types.js"
 * @typedef {{ type?: string, units?: string, index_names?: string[], description?: string,
 *   enumeration?: Record<string, string> }} Lookup
 */

const MIB_2 = "1.3.6.1.2.1";

/** MIBs break their lines by hand, for another width than this one. @param {string} description */
const paragraphs = (description) =>
  description.split(/\n\s*\n/).map((text) => h("p", {}, text.replace(/\s+/g, " ")));

/** @param {MibNode} node @param {Lookup} lookup */
function describe(node, { type, units, index_names: index, enumeration, description }) {
  return [
    h(
      "div",
      { class: "span-first" },
      facts({
        OID: mono(node.oid),
        Module: node.module,
        Type: type,
        Units: units,
        "Indexed by": index?.join(", "),
      }),
    ),
    enumeration && facts({ Values: labelList(enumeration) }),
    description ? paragraphs(description) : aside("No description. Upload its MIB to get one."),
  ];
}

/** @type {Page} */
export function mibBrowserPage({ query, signal }) {
  const details = h("div", { "aria-live": "polite" });
  const trouble = stack();
  const cutShort = h("span", { class: "warn", role: "status" });
  /** @type {MibNode | undefined} */
  let visited;
  const selection = mibSelection(signal, () => tree.draw());
  const tree = new MibTree({ isTicked: selection.isTicked, tick: selection.tick, visit });
  const search = searchBox("Search by name, OID or description", query.get("q") ?? "", load);
  const input = search.querySelector("input");

  /** @param {MibNode | undefined} node */
  async function visit(node) {
    visited = node;
    fill(
      trouble,
      !node && empty("Nothing found", "If it is a vendor's object, upload the vendor's MIB first."),
    );
    if (!node) return fill(details);
    const content = await get("/v1/lookup", { oid: node.oid }).then(
      (lookup) => describe(node, lookup),
      problem,
    );
    if (node !== visited) return;
    const locate =
      input?.value &&
      button(
        "Show in tree",
        async () => {
          input.value = "";
          await load("", node.oid);
          tree.focus();
        },
        { class: "small" },
      );
    fill(details, card(node.name, padded(content), badge(node.kind), locate));
  }

  /** @param {string} text */
  async function load(text, oid = MIB_2) {
    keepInAddress("mibs", { q: text });
    fill(cutShort);
    try {
      if (!text) await tree.reveal(oid);
      else if (await tree.search(text))
        fill(cutShort, `Only the first ${MOST_FOUND} matches are shown. Type more to narrow them.`);
    } catch (error) {
      fill(trouble, padded(problem(error)));
    }
  }

  search.onkeydown = (event) => {
    if (event.key !== "ArrowDown" && event.key !== "Enter") return;
    event.preventDefault();
    tree.focus();
  };
  selection.draw();
  void load(query.get("q") ?? "");
  return stack(
    mibsHeading("mibs", () => load(input?.value.trim() ?? "")),
    h(
      "div",
      { class: "browser" },
      h(
        "section",
        { class: "card" },
        h("header", {}, search),
        trouble,
        tree.node,
        h(
          "footer",
          { class: "pager small" },
          muted("Arrow keys move and open · Space ticks"),
          cutShort,
        ),
      ),
      stack(selection.node, details),
    ),
  );
}
