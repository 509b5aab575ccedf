// A preview tells all that a change would do.

import assert from "node:assert/strict";
import { test } from "node:test";

import { button, dialog, field, goTo, sees, signedIn, textFile } from "./support/browser.js";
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

test("a changed secret is named beside another change of its table", async (t) => {
  const core = { version: "3", user: "ops", auth: { protocol: "md5", password: "old-password" } };
  await signedIn(await startHost(t, { credentials: { core } }), async (page) => {
    await goTo(page, "Credentials");
    await button(page, "Edit core").click();
    await field(page, "Protocol").first().selectOption("sha256");
    await field(page, "Password").fill("new-password");
    await button(page, "Review changes").click();
    await button(page, "Apply").waitFor();
    assert.deepEqual(await page.locator(".change dt").allTextContents(), [
      "auth.protocol",
      "auth.password",
    ]);
  });
});

test("an import keeps what it has no column for", async (t) => {
  const box = { address: "127.1.0.1", credential: "lab", "max-oids": 5, labels: { rack: "7" } };
  const host = await startHost(t, { ...LAB, agents: { box } });
  await signedIn(host, async (page) => {
    await goTo(page, "Agents");
    await button(page, "Import CSV").click();
    await page
      .getByLabel("Choose a CSV file")
      .setInputFiles(textFile("a.csv", "Name,Address,Role\nbox,127.1.0.1,edge"));
    await button(page, "Review changes").click();
    await button(page, "Import 1 agent").waitFor();
    assert.deepEqual(await page.locator(".change dt").allTextContents(), ["labels.role"]);
    await button(page, "Import 1 agent").click();
    await sees(page, "Imported 1 agent.");
    const stored = await host.get("/v1/agents/box");
    assert.deepEqual([stored["max-oids"], stored.labels], [5, { rack: "7", role: "edge" }]);
  });
});

test("what would never run is told before it is applied", async (t) => {
  await signedIn(await startHost(t), async (page) => {
    await goTo(page, "Outputs");
    await button(page, "Add output").click();
    await field(page, "Name").fill("log");
    await field(page, "File").fill("log");
    await field(page, "Takes the records of").fill("prots*");
    await button(page, "Review changes").click();
    await sees(page.locator("dialog .notice.warn"), "prots*");
    await page.keyboard.press("Escape");
    await button(page, "Discard").click();

    await goTo(page, "Schedules");
    await button(page, "Add schedule").click();
    await field(page, "Interval").fill("1d");
    await field(page, "From").fill("02:00");
    await field(page, "Until").fill("04:00");
    await sees(page.getByRole("region", { name: "Next firing times" }), "longer than the 2h");
  });
});
