// Shows the sign-in form or the console, as the token allows.

import { ApiError, get, hostEvents } from "./lib/api.js";
import {
  forgetToken,
  isSignedOut,
  keepToken,
  recallToken,
  session,
  signOutEverywhere,
} from "./lib/session.js";
import { signInPage } from "./pages/sign-in.js";
import { shell } from "./shell.js";
import { applyTheme } from "./ui/theme.js";

/** Ends all work of the console that is on the screen. */
let shown = new AbortController();

/** @param {(signal: AbortSignal) => HTMLElement} build */
function show(build) {
  shown.abort();
  shown = new AbortController();
  document.body.replaceChildren(build(shown.signal));
}

/** @param {string} [reason] */
function askForToken(reason) {
  session.user = undefined;
  document.title = "Sign in · Trapline";
  show(() =>
    signInPage(reason, (token, remember) => {
      keepToken(token, remember);
      void enter();
    }),
  );
  document.querySelector("input")?.focus();
}

function signOut() {
  signOutEverywhere();
  askForToken();
}

async function enter() {
  if (!session.token) return askForToken();
  shown.abort();
  session.user = undefined;
  try {
    session.user = await get("/v1/whoami");
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.status !== 401) return askForToken(error.message);
    forgetToken();
    return askForToken(
      "The collector does not know this token. It is mistyped, or has been revoked.",
    );
  }
  if (session.token) show((signal) => shell(signal, signOut));
}

/** Takes the token of a sign-in link, and leaves none of it in the address bar. */
function takeLinkedToken() {
  if (!location.hash.startsWith("#token=")) return false;
  // A plus sign in a token is no space.
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  history.replaceState(null, "", "#/");
  keepToken(token ?? "", false);
  return true;
}

addEventListener("hashchange", () => {
  if (takeLinkedToken()) void enter();
});
hostEvents.addEventListener("refused", () => {
  if (!session.user) return;
  forgetToken();
  askForToken("Your token has been revoked, or the collector has another one now. Sign in again.");
});
addEventListener("storage", () => {
  if (!isSignedOut()) return;
  forgetToken();
  askForToken("You have signed out in another tab.");
});

recallToken();
takeLinkedToken();
applyTheme();
void enter();
