import { h } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { mono, notice } from "../ui/widgets.js";

/** @param {string | undefined} reason why the last token is no good @param {(token: string, remember: boolean) => void} enter */
export function signInPage(reason, enter) {
  const token = h("input", { id: "token", type: "password", required: true, autocomplete: "off" });
  // After a failure to reach the collector, one more press tries the same token again.
  token.value = session.token;
  const remember = h("input", { type: "checkbox" });
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    enter(token.value.trim(), remember.checked);
  }
  return h(
    "main",
    { class: "sign-in" },
    h(
      "form",
      { class: "card stack", onsubmit },
      h("img", { src: "/console/icon.svg", alt: "" }),
      h("h1", {}, "Sign in to Trapline"),
      reason && notice("bad", reason),
      h("div", { class: "field" }, h("label", { for: "token" }, "Token"), token),
      h("div", { class: "field flag" }, h("label", {}, remember, "Remember it in this browser")),
      h("button", { class: "primary" }, "Sign in"),
      h(
        "p",
        { class: "help" },
        "Ask an administrator for a token, or run ",
        mono("trapline console"),
        " on the collector for a link that signs you in.",
      ),
    ),
  );
}
