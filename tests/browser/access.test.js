import assert from "node:assert/strict";
import { test } from "node:test";

import { browse, button, field, goTo, sees, signedIn } from "./support/browser.js";
import { LAB, TRAPLINE, startHost } from "./support/host.js";
import { workplace } from "./support/process.js";

const WRITING = /^(Add|Edit|Delete|Check|Import|Upload|Reset|Roll back|Review|Make|Remove|Create)/;

test("the demo's link signs in, and leaves no token in the address", async (t) => {
  const demo = (await workplace(t)).start(TRAPLINE, ["demo", "--seconds", "60"]);
  await browse(await demo.printed(/(http:\S+#token=\S+)\s/), async (page) => {
    await page.getByRole("link", { name: /^Agents up [1-9]/ }).waitFor();
    assert.equal(new URL(page.url()).hash, "#/");
    await page
      .getByRole("region", { name: "Polls" })
      .locator("polyline")
      .first()
      .waitFor({ state: "attached" });
    await page.reload();
    await button(page, "Reset counters").click();
    const reset = page.waitForResponse("**/v1/status/reset");
    await button(page, "Reset").click();
    assert.equal((await (await reset).json()).counted_seconds, 0);
    await page.goBack();
    assert.doesNotMatch(page.url(), /token/);
  });
});

test("a read token can press nothing that writes, and is signed out when revoked", async (t) => {
  const host = await startHost(t, {
    ...LAB,
    agents: { box: { address: "127.1.0.1", credential: "lab" } },
  });
  await host.apply({ schedules: { minute: { every: "1m" } } });
  await signedIn(host, async (admin) => {
    await goTo(admin, "Tokens");
    await button(admin, "Create token").click();
    await field(admin, "Name").fill("viewer");
    await button(admin, "Create").click();
    const token = await field(admin, "Token").inputValue();
    await button(admin, "Close").click();

    await browse(host.url, async (page) => {
      await field(page, "Token").fill("not-a-token");
      await page.keyboard.press("Enter");
      await sees(page, "does not know this token");
      await field(page, "Token").fill(token);
      await page.keyboard.press("Enter");

      const pages = {
        Overview: "Add an output",
        Agents: "Check box",
        "MIB browser": "Upload MIBs",
        Modules: "Upload a module",
        History: /^Roll back/,
        Credentials: "Delete lab",
      };
      for (const [title, barred] of Object.entries(pages)) {
        await goTo(page, title);
        await button(page, barred).waitFor();
        assert.deepEqual(
          await page.getByRole("button", { name: WRITING, disabled: false }).allTextContents(),
          [],
        );
      }
      await button(page, "lab").click();
      assert(await field(page, "Community").isDisabled());
      assert.equal(await button(page, "Review changes").count(), 0);

      await button(admin, "Revoke viewer").click();
      await button(admin, "Revoke").click();
      await sees(page, "Your token has been revoked");
      assert.equal(await page.evaluate(() => sessionStorage.length), 0);
    });
  });
});

test("a token outlives its tab only if it is to be remembered", async (t) => {
  const host = await startHost(t);
  await signedIn(host, async (first) => {
    await sees(first, "First steps");
    async function newTab() {
      const tab = await first.context().newPage();
      await tab.goto(host.url);
      return tab;
    }
    const second = await newTab();
    await field(second, "Token").fill(host.token);
    await field(second, "Remember it in this browser").check();
    await button(second, "Sign in").click();
    await sees(second, "First steps");
    await button(await newTab(), "Sign out").click();
    for (const tab of [first, second]) {
      await sees(tab, "You have signed out in another tab");
      await tab.reload();
      await sees(tab, "Sign in to Trapline");
    }
    await sees(await newTab(), "Sign in to Trapline");
  });
});

test("the theme follows the system until another is chosen, which is remembered", async (t) => {
  await signedIn(await startHost(t), async (page) => {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);
    await button(page, "Theme: system").click();
    await page.reload();
    await button(page, "Theme: light").waitFor();
    assert.equal(await background(), light);
  });
});
