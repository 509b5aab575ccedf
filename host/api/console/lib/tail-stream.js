// Reads /v1/tail with fetch, since EventSource cannot send the token.

import { ApiError, send } from "./api.js";
import { pause } from "./timing.js";

/** @import { Query } from "./api.js" */

const RETRY_MS = 2000;
const DATA = "data: ";

/** Hands over the data of server-sent events. @param {Response} response @param {(lines: string[]) => void} take */
export async function readEvents(response, take) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    take(lines.filter((line) => line.startsWith(DATA)).map((line) => line.slice(DATA.length)));
    // In a flood a chunk is always ready, and the page would get no turn.
    await pause(0);
  }
}

/**
 * Hands over records as JSON text until the signal ends, and connects again after any break.
 * @param {Query} query @param {AbortSignal} signal
 * @param {{ opened: () => void, take: (lines: string[]) => void,
 *   broke: (reason: string) => void }} listener
 */
export async function followTail(query, signal, { opened, take, broke }) {
  while (!signal.aborted) {
    let reason = "";
    try {
      const response = await send("GET", "/v1/tail", { query, signal });
      opened();
      await readEvents(response, (lines) => signal.aborted || take(lines));
    } catch (error) {
      if (error instanceof ApiError && error.status > 0) reason = error.message;
    }
    if (signal.aborted) return;
    broke(reason);
    await pause(RETRY_MS);
  }
}
