// Nothing that a user has typed, or that another has saved, is lost without a word.

import assert from "node:assert/strict";
import { test } from "node:test";

import { merge } from "../../host/api/console/lib/merge.js";
import { button, dialog, field, goTo, save, sees, signedIn } from "./support/browser.js";
import { LAB, startHost } from "./support/host.js";
import { startSnmpd } from "./support/net-snmp.js";

const BOX = { address: "127.1.0.1", credential: "lab", labels: { site: "north", role: "edge" } };

test("two edits merge at every depth, and what both have changed is named", () => {
  const base = { a: { x: 1, y: 1, z: 1 }, on: ["p", "q"], via: ["p"], list: [{ n: 1 }, { n: 2 }] };
  const mine = { a: { x: 2, y: 2, z: 1 }, on: ["q", "r"], via: ["q"], list: [{ n: 3 }, { n: 2 }] };
  const theirs = { a: { x: 1, y: 3 }, on: ["p", "q", "s"], via: ["r"], list: [{ n: 1 }, { n: 4 }] };
  assert.deepEqual(merge(base, mine, theirs), {
    value: { a: { x: 2, y: 2 }, on: ["q", "s", "r"], via: ["q"], list: [{ n: 3 }, { n: 4 }] },
    conflicts: [["a", "y"], ["via"]],
  });
});

test("a secret that another tab has changed is kept, or overwritten only by name", async (t) => {
  const address = await startSnmpd(t, "createUser ops SHA-256 right-password", "rouser ops auth");
  const core = { version: "3", user: "ops", auth: { protocol: "md5", password: "wrong-password" } };
  const host = await startHost(t, {
    credentials: { core },
    agents: { box: { address, credential: "core" } },
  });
  const works = async () => (await host.call("POST", "/v1/agents/box/check")).ok;
  /** @param {string} protocol @param {string} password */
  const storeMeanwhile = (protocol, password) =>
    host.apply({ credentials: { core: { ...core, auth: { protocol, password } } } });
  await signedIn(host, async (page) => {
    const editor = dialog(page, "Edit credential core");
    await goTo(page, "Credentials");
    await button(page, "Edit core").click();
    await field(page, "Protocol").first().selectOption("sha256");
    await storeMeanwhile("md5", "right-password");
    await button(editor, "Review changes").click();
    await sees(editor, "Someone else has changed this credential");
    await save(editor);
    assert(await works());

    await button(page, "Edit core").click();
    await field(page, "Password").fill("my-password");
    await storeMeanwhile("sha1", "their-password");
    await button(editor, "Review changes").click();
    await sees(editor, "Yours would overwrite their auth.password.");
    assert.equal(await field(page, "Protocol").first().inputValue(), "sha1");
    await button(editor, "Review changes").click();
    await button(editor, "Overwrite").waitFor();
    assert.equal(await button(editor, "Apply").count(), 0);
  });
});

test("labels merge one by one, and two with one key are refused", async (t) => {
  const host = await startHost(t, { ...LAB, agents: { box: BOX } });
  await signedIn(host, async (page) => {
    await goTo(page, "Agents");
    await button(page, "Edit box").click();
    const editor = dialog(page, "Edit agent box");
    await button(editor, "Add label").click();
    await field(editor, "Key of the label").last().fill("site");
    await field(editor, "Value of the label").last().fill("7");
    await button(editor, "Review changes").click();
    await sees(editor, "Another label has this key.");

    await field(editor, "Key of the label").last().fill("rack");
    await host.apply({ agents: { box: { ...BOX, labels: { site: "south", role: "edge" } } } });
    await button(editor, "Review changes").click();
    await sees(editor, "Someone else has changed this agent");
    await save(editor);
    const { labels } = await host.get("/v1/agents/box");
    assert.deepEqual(labels, { site: "south", role: "edge", rack: "7" });
  });
});

test("the browser's Back asks before it discards a filled form", async (t) => {
  await signedIn(await startHost(t), async (page) => {
    await goTo(page, "History");
    await goTo(page, "Schedules");
    await button(page, "Add schedule").click();
    await field(page, "Name").fill("nightly");
    const question = dialog(page, "Discard your changes?");
    await page.goBack();
    await button(question, "Cancel").click();
    assert.equal(await field(page, "Name").inputValue(), "nightly");
    assert.equal(new URL(page.url()).hash, "#/schedules");
    await page.goBack();
    await button(question, "Discard").click();
    await page.getByRole("heading", { name: "History", level: 1 }).waitFor();
  });
});
