// The revisions of the configuration, and going back to one.

import { ApiError, configTag, get, write } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { count, dateTime, plural } from "../lib/format.js";
import { Dialog } from "../ui/dialog.js";
import { changeCounts, countsOf, diffView, warningsOf } from "../ui/diff.js";
import { live } from "../ui/live.js";
import { Cursors, pager, table } from "../ui/table.js";
import {
  aside,
  badge,
  button,
  card,
  empty,
  facts,
  heading,
  muted,
  notice,
  since,
  stack,
  toast,
  writeButton,
} from "../ui/widgets.js";

/** @import { Applied, Change, Page, Revision } from "../lib/types.js" */

const PAGE_SIZE = 50;

/** @param {number} revision */
function showRevision(revision) {
  const dialog = new Dialog(`Revision ${revision}`, "wide");
  const body = stack(muted("Loading…"));
  /** @param {number} offset */
  const turnTo = (offset) =>
    dialog.run(async () => {
      /** @type {Revision & { diff: Change[] }} */
      const { diff, ...about } = await get(`/v1/revisions/${revision}`, {
        limit: PAGE_SIZE,
        offset,
      });
      const total = about.created + about.updated + about.deleted;
      const end = offset + diff.length;
      patch(body, [
        facts({
          When: dateTime(about.time),
          Who: about.author,
          Changes: changeCounts(about),
          Note: about.note,
        }),
        total > PAGE_SIZE &&
          pager(
            `${count(offset + 1)}–${count(end)} of ${count(total)}`,
            offset > 0 && (() => void turnTo(offset - PAGE_SIZE)),
            end < total && (() => void turnTo(end)),
          ),
        diffView(diff),
      ]);
    });
  dialog.show(body);
  return turnTo(0);
}

/** @param {number} revision */
function rollBack(revision) {
  const dialog = new Dialog(`Roll back to revision ${revision}?`, "wide");
  const path = `/v1/revisions/${revision}/rollback`;

  async function preview() {
    const headers = { "If-Match": await configTag() };
    /** @type {Applied} */
    const reply = await write("POST", path, {
      headers,
      query: { "dry-run": true, detail: true },
    });
    const { diff } = reply;
    if (diff.length === 0)
      return dialog.show(notice("info", "The configuration is already what it was then."));
    dialog.show(
      [
        h(
          "p",
          {},
          "This undoes every later change, as a new revision. Modules, MIBs and tokens stay as they are.",
        ),
        warningsOf(reply),
        changeCounts(countsOf(diff)),
        diffView(diff),
      ],
      { label: "Roll back", danger: true, action: () => apply(headers) },
    );
  }

  /** @param {Record<string, string>} headers */
  async function apply(headers) {
    try {
      const applied = await write("POST", path, { headers });
      dialog.close();
      toast(`Rolled back to revision ${revision}, as revision ${applied.revision}.`);
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 412)) throw error;
      await preview();
      dialog.tell(
        notice(
          "warn",
          "Someone else has changed the configuration meanwhile. This is what the rollback would do now.",
        ),
      );
    }
  }
  dialog.show(muted("Working out what would change…"));
  return dialog.run(preview);
}

/** @type {Page} */
export function historyPage({ signal }) {
  const cursors = new Cursors();
  const list = live(
    signal,
    () => get("/v1/revisions", { limit: PAGE_SIZE, before: cursors.current }),
    render,
  );

  /** @param {{ items: Revision[], next?: number }} page @returns {HTMLElement} */
  function render({ items, next }) {
    if (items.length === 0)
      return card(
        "",
        empty(
          "Nothing has changed yet",
          "Every change of the configuration will be listed here, and can be undone.",
        ),
      );
    const current = cursors.current === undefined && items[0];
    return card("", [
      table(
        items,
        [
          {
            title: "Revision",
            style: "tight",
            cell: (one) => [
              h("strong", {}, one.revision),
              " ",
              one === current && badge("In effect", "good"),
            ],
          },
          {
            title: "When",
            style: "tight",
            cell: ({ time }) => [dateTime(time), aside(since(time))],
          },
          { title: "Who", cell: ({ author }) => author },
          { title: "What", cell: (one) => [changeCounts(one), aside(one.note)] },
          {
            title: "Actions",
            style: "actions",
            cell: (one) => [
              one !== current &&
                writeButton("Roll back to this", () => rollBack(one.revision), {
                  class: "small",
                  "aria-label": `Roll back to this: revision ${one.revision}`,
                }),
              button("Changes", () => showRevision(one.revision), {
                class: "small",
                "aria-label": `Changes of revision ${one.revision}`,
              }),
            ],
          },
        ],
        ({ revision }) => revision,
      ),
      cursors.pager(`${plural(items.length, "revision")}, the latest first`, next, list.refresh),
    ]);
  }
  return stack(
    heading("History", "Every change of the configuration: who made it, when, and what it was."),
    list.node,
  );
}
