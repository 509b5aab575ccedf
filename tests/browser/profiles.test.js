// Libraries of profiles, and the profile of an agent.

import assert from "node:assert/strict";
import { test } from "node:test";

import { button, goTo, sees, signedIn } from "./support/browser.js";
import { LAB, startHost } from "./support/host.js";
import { startSnmpd } from "./support/net-snmp.js";

/** @param {string} name @param {string} text */
const file = (name, text) => ({ name, mimeType: "text/plain", buffer: Buffer.from(text) });

const OURS = `about = "Our <b>servers</b>"
match = { sys-object-id = "1.3.6.1.4.1.8072.3.2.10" }
extends = "linux"`;

test("a library is uploaded, gives an agent its profile, and stays while in use", async (t) => {
  const address = await startSnmpd(t, "sysName rack-7");
  const host = await startHost(t, { ...LAB, agents: { box: { address, credential: "lab" } } });
  await signedIn(host, async (page) => {
    await goTo(page, "Profiles");
    await sees(page, "Built in");
    await button(page, "Upload profiles").click();
    await page
      .getByLabel("Choose profile files")
      .setInputFiles([file("ours.toml", OURS), file("broken.toml", "about = ")]);
    await sees(page, "1 profile added.");
    await sees(page, "The whole file");
    await button(page, "Close").click();
    await sees(page, "Our <b>servers</b>");
    await button(page, "ours").click();
    await sees(page, /Gives .*device_cpu_usage_percent/);
    await button(page, "Close").click();

    await host.apply({ monitors: { gear: { profiles: ["mine", "standard"], on: ["start"] } } });
    await button(page, "Remove mine").click();
    await button(page, "Remove").click();
    await sees(page, /is in use here/);
    await page.keyboard.press("Escape");
    assert.equal((await host.get("/v1/profiles")).items.length, 2);

    await goTo(page, "Agents");
    await page.getByRole("link", { name: "box" }).click();
    await button(page, "All values").click();
    await sees(page, /Profile mine\/ours, since sysObjectID begins with/);
  });
});
