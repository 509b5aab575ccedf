// One scan of a range of addresses, which adds the devices that answer.

import {
  clearFaults,
  focusFirstFault,
  markFault,
  markUnreadable,
  placeFaults,
} from "../forms/faults.js";
import { advanced, group } from "../forms/group.js";
import { secret } from "../forms/inputs.js";
import { EXCLUDE, NETWORKS, PROBING, credentialsField } from "../forms/source.js";
import { ApiError, announce, send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { readEvents } from "../lib/tail-stream.js";
import { Dialog } from "../ui/dialog.js";
import { table } from "../ui/table.js";
import {
  aside,
  badge,
  button,
  card,
  link,
  mono,
  muted,
  notice,
  padded,
  refusal,
  writeButton,
} from "../ui/widgets.js";

/**
 * @import { Keys, ScanProgress } from "../lib/types.js"
 * @typedef {{ name: string, address: string, credential: string, status: string, vendor?: string,
 *   profile?: string }} Device
 * @typedef {{ devices: Device[], refused: { address: string, message: string }[],
 *   addresses: number, dry_run: boolean }} Discovered
 */

const MOST_ROWS = 200;

/**
 * Gives nothing once the signal has ended it.
 * @param {Keys} body @param {boolean} dryRun @param {AbortSignal} signal
 * @param {(progress: ScanProgress) => void} onProgress @returns {Promise<Discovered | undefined>}
 */
async function scan(body, dryRun, signal, onProgress) {
  /** @type {{ progress?: ScanProgress, result?: Discovered, error?: string }} */
  let event = {};
  try {
    const response = await send("POST", "/v1/discover", {
      body,
      query: { "dry-run": dryRun },
      signal,
    });
    await readEvents(response, (lines) => {
      event = JSON.parse(lines.at(-1) ?? "null") ?? event;
      if (event.progress) onProgress(event.progress);
    });
  } catch (error) {
    if (error instanceof ApiError) throw error;
  }
  if (signal.aborted) return undefined;
  if (!event.result)
    throw new ApiError(0, { detail: event.error ?? "The connection broke, which ended the scan." });
  if (!dryRun) announce("changed");
  return event.result;
}

/** @param {unknown[]} all */
const rest = (all) =>
  all.length > MOST_ROWS && padded(muted(`and ${count(all.length - MOST_ROWS)} more`));

/** @param {Discovered} result */
function findings({ devices, refused, addresses, dry_run: dryRun }) {
  const added = plural(devices.filter(({ status }) => status === "new").length, "agent");
  const answered = `${plural(devices.length, "device")} answered, at ${count(addresses)} scanned ${addresses === 1 ? "address" : "addresses"}.`;
  return [
    devices.length > 0
      ? notice("good", `${answered} ${dryRun ? "A scan would add" : "Added"} ${added}.`)
      : notice(
          "warn",
          `${answered} A device is silent if the community is wrong, or if its access list or a firewall shuts this collector out.`,
        ),
    devices.length > 0 &&
      card("", [
        table(devices.slice(0, MOST_ROWS), [
          { title: "Agent", cell: ({ name }) => (dryRun ? name : link(name, "agents", { name })) },
          { title: "Address", style: "tight", cell: ({ address }) => mono(address) },
          { title: "Vendor", cell: ({ vendor, profile }) => [vendor, aside(profile)] },
          { title: "Credential", cell: ({ credential }) => credential },
          { title: "Is", cell: ({ status }) => badge(status, status === "new" ? "good" : "plain") },
        ]),
        rest(devices),
      ]),
    refused.length > 0 &&
      card("These speak SNMP, and take none of the credentials", [
        table(refused.slice(0, MOST_ROWS), [
          { title: "Address", style: "tight", cell: ({ address }) => mono(address) },
          { title: "Cause", cell: ({ message }) => message },
        ]),
        rest(refused),
      ]),
  ];
}

export async function discoverAgents() {
  const form = group([
    NETWORKS,
    {
      key: "community",
      label: "Community",
      input: secret(),
      help: "For v2c and v1. It is stored as a credential if a device takes it.",
    },
    {
      ...(await credentialsField()),
      label: "Or stored credentials",
      help: "For SNMPv3, add one under Credentials first.",
    },
    ...advanced([EXCLUDE, ...PROBING]),
  ])({});
  const dialog = new Dialog("Discover devices", "wide");
  let running = new AbortController();
  let isDone = false;
  dialog.guard(() => !isDone && form.read() !== undefined);
  void dialog.closed.then(() => running.abort());

  function showForm() {
    isDone = false;
    dialog.show(form.node, { label: "Scan and add", action: () => start(false) }, [
      button("Cancel", () => dialog.close()),
      writeButton("Only scan", () => dialog.run(() => start(true))),
    ]);
  }

  function showProgress() {
    const bar = h("progress", { "aria-label": "Addresses scanned" });
    const words = muted("Starting…");
    dialog.show(
      [bar, words],
      undefined,
      button("Stop", () => running.abort()),
    );
    return (/** @type {ScanProgress} */ { done, addresses, answered }) => {
      Object.assign(bar, { max: addresses, value: done });
      fill(words, `${count(done)} of ${count(addresses)} scanned · ${count(answered)} answered`);
    };
  }

  /** @param {boolean} dryRun */
  async function start(dryRun) {
    clearFaults(form.node);
    if (markUnreadable(form)) return;
    const keys = form.read() ?? {};
    const community = form.child?.("community");
    if (community && !keys.community && !keys.credentials) {
      markFault(community, "Give a community, or a stored credential.");
      return focusFirstFault(form.node);
    }
    running = new AbortController();
    try {
      const result = await scan(keys, dryRun, running.signal, showProgress());
      if (!result) return showForm();
      isDone = !dryRun && result.devices.length > 0;
      const done = isDone && { label: "Done", action: () => dialog.close() };
      dialog.show(findings(result), done || undefined, button("Back", showForm));
    } catch (error) {
      const { faults } = refusal(error);
      showForm();
      if (faults.length === 0 || placeFaults(form, [], faults).length > 0) throw error;
      focusFirstFault(form.node);
    }
  }
  showForm();
}
