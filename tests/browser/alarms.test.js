// The page of alarms, and the form of their rules.

import assert from "node:assert/strict";
import { test } from "node:test";

import { button, dialog, field, goTo, save, sees, signedIn } from "./support/browser.js";
import { LAB, startHost } from "./support/host.js";
import { sendTrap } from "./support/net-snmp.js";

test("an alarm shows as text and is cleared by hand, and its rule is edited", async (t) => {
  const rule = {
    message: "Port {1} is down: {2}",
    raise: { trap: "linkDown" },
    clear: [{ trap: "linkUp" }, { trap: "1.3.9", name: "1.3.9.1", is: ["1"] }],
    key: "ifIndex",
    while: { monitor: "ports", name: "ifOperStatus", is: ["down"], "has-been": ["up"] },
  };
  const host = await startHost(t, {
    ...LAB,
    agents: { box: { address: "127.0.0.1:9", credential: "lab" } },
    monitors: { ports: { walk: ["ifOperStatus"], on: ["start"], enabled: false } },
    alarms: { "port-down": rule },
  });
  await signedIn(host, async (page) => {
    await goTo(page, "Alarms");
    await sees(page, "No alarm stands");
    const markup = "<img src=x onerror=alert(1)>";
    await sendTrap(t, host.traps, "1.3.6.1.2.1.2.2.1.1.3", "i", "3", "1.3.9.2", "s", markup);
    await sees(page, `Port 3 is down: ${markup}`);
    await button(page, /^Clear box: Port 3/).click();
    await button(dialog(page, "Clear port-down on box?"), "Clear").click();
    await sees(page, "No alarm stands");

    await goTo(page, "Alarm rules");
    await button(page, "Edit port-down").click();
    const editor = dialog(page, "Edit alarm rule port-down");
    await field(editor, "Severity").selectOption("minor");
    await save(editor);
    assert.deepEqual(await host.get("/v1/alarms/port-down"), { ...rule, severity: "minor" });
  });
});
