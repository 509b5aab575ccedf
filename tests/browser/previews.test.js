// A preview tells all that a change would do.

import assert from "node:assert/strict";
import { test } from "node:test";

import { button, dialog, goTo, sees, signedIn } from "./support/browser.js";
import { LAB, startHost } from "./support/host.js";

test("a long preview says how much of it is shown, and shows the rest", async (t) => {
  const host = await startHost(t, LAB);
  const names = Array.from({ length: 130 }, (_, n) => `s${1000 + n}`);
  await host.apply({ schedules: Object.fromEntries(names.map((name) => [name, { every: "1h" }])) });
  await signedIn(host, async (page) => {
    await goTo(page, "History");
    await button(page, "Roll back to this: revision 1").click();
    const preview = dialog(page, "Roll back to revision 1");
    await sees(preview, "100 of 130 changes are shown.");
    await button(preview, "Show more").click();
    await sees(preview, "s1129");
    assert.equal(await preview.locator(".change").count(), 130);
  });
});
