// The token, and whom it stands for.

const STORED = "trapline.token";

/** It changes with each sign-out, which tells the other tabs, also those that sleep just then. */
const SIGNED_OUT = "trapline.signed-out";

const lastSignOut = () => localStorage.getItem(SIGNED_OUT) ?? "";

/** Whether another tab has signed out since this one has signed in. */
export const isSignedOut = () =>
  sessionStorage.getItem(STORED) !== null &&
  (sessionStorage.getItem(SIGNED_OUT) ?? "") !== lastSignOut();

export const session = {
  token: "",
  /** @type {{ name: string, role: "read" | "admin" } | undefined} */
  user: undefined,
};

export const isAdmin = () => session.user?.role === "admin";

/** @param {string} token @param {boolean} remember whether it outlives the tab */
export function keepToken(token, remember) {
  session.token = token;
  sessionStorage.setItem(STORED, token);
  sessionStorage.setItem(SIGNED_OUT, lastSignOut());
  if (remember) localStorage.setItem(STORED, token);
}

/** Takes up the token of this tab, or else the one that is remembered. */
export function recallToken() {
  const own = isSignedOut() ? null : sessionStorage.getItem(STORED);
  const token = own ?? localStorage.getItem(STORED);
  if (token) keepToken(token, false);
  else forgetToken();
}

export function forgetToken() {
  if (localStorage.getItem(STORED) === session.token) localStorage.removeItem(STORED);
  session.token = "";
  sessionStorage.removeItem(STORED);
  sessionStorage.removeItem(SIGNED_OUT);
}

export function signOutEverywhere() {
  forgetToken();
  localStorage.removeItem(STORED);
  localStorage.setItem(SIGNED_OUT, String(Date.now()));
}
