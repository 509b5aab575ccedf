import { group } from "../forms/group.js";
import { choice, text } from "../forms/inputs.js";
import { get, pathOf, write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { isAdmin, session } from "../lib/session.js";
import { Dialog, confirmAction } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { live } from "../ui/live.js";
import { table } from "../ui/table.js";
import {
  badge,
  button,
  card,
  empty,
  heading,
  muted,
  notice,
  rowButton,
  stack,
  toast,
  writeButton,
} from "../ui/widgets.js";

/** @import { Page, Token } from "../lib/types.js" */

/** @param {string} label @param {string} value */
function copyable(label, value) {
  /** @type {HTMLInputElement} */
  const input = h("input", {
    type: "text",
    class: "mono",
    readonly: true,
    value,
    "aria-label": label,
    onfocus: () => input.select(),
  });
  const copy = button(
    "Copy",
    async () => {
      await navigator.clipboard.writeText(value);
      copy.textContent = "Copied";
    },
    { "aria-label": `Copy the ${label.toLowerCase()}` },
  );
  // Browsers offer the clipboard only with TLS or on loopback.
  return h(
    "div",
    { class: "field" },
    h("span", { class: "label" }, label),
    h("div", { class: "beside" }, input, isSecureContext && copy),
  );
}

function createToken() {
  const dialog = new Dialog("New token");
  const form = group([
    {
      key: "name",
      label: "Name",
      input: text(),
      wide: true,
      help: "Of the person or program that gets it. The history shows this name.",
    },
    {
      key: "role",
      label: "Role",
      wide: true,
      input: choice([
        ["read", "Read: can see everything but secrets"],
        ["stream", "Stream: can only take streams, as an archive does"],
        ["admin", "Admin: can also change everything"],
      ]),
    },
  ])({});
  async function action() {
    const { token } = await write("POST", "/v1/tokens", { body: { name: "", ...form.read() } });
    dialog.show([
      notice(
        "warn",
        h("strong", {}, "Copy it now. "),
        "The collector keeps only a hash, so it cannot be shown again.",
      ),
      copyable("Token", token),
      copyable("Sign-in link", `${location.origin}/#token=${encodeURIComponent(token)}`),
    ]);
  }
  dialog.show(form.node, { label: "Create", action });
}

/** @param {string} name */
function revoke(name) {
  async function action() {
    await write("DELETE", pathOf("tokens", name));
    toast(`Revoked ${name}.`);
  }
  const consequence =
    name === session.user?.name
      ? "This is your own token. You will be signed out."
      : "Whoever uses it is signed out at once.";
  confirmAction(`Revoke ${name}?`, `${consequence} This cannot be undone.`, {
    label: "Revoke",
    danger: true,
    action,
  });
}

/** @param {{ items: Token[] }} tokens */
function render({ items }) {
  if (items.length === 0)
    return card(
      "",
      empty(
        "No named tokens yet",
        "Give each person and program its own, so that the history says who changed what. The collector's own token is not listed here.",
      ),
    );
  return card(
    "",
    table(
      items,
      [
        {
          title: "Name",
          cell: ({ name }) => [
            h("strong", {}, name),
            name === session.user?.name && muted(" (yours)"),
          ],
        },
        { title: "Role", cell: ({ role }) => badge(role, role === "admin" ? "info" : "plain") },
        { title: "Created", cell: ({ created }) => dateTime(created) },
        { title: "By", cell: (token) => token.created_by },
        {
          title: "Actions",
          style: "actions",
          cell: ({ name }) => rowButton("Revoke", name, () => revoke(name)),
        },
      ],
      ({ name }) => name,
    ),
  );
}

/** @type {Page} */
export function tokensPage({ signal }) {
  return stack(
    heading(
      "Tokens",
      "Who may use this console and the API.",
      writeButton([icon("plus"), "Create token"], createToken, { class: "primary" }),
    ),
    isAdmin()
      ? live(signal, () => get("/v1/tokens"), render, 10_000).node
      : card("", empty("For administrators", "Your token may not see the others.")),
  );
}
