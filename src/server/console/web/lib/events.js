// The event stream. It is read with fetch, since EventSource cannot send the session's header.

/** @import { Activity } from "api" */
import { API, inTenant, queryOf, request } from "./api.js";

const LONGEST_PAUSE_MS = 15_000;

/**
 * Runs until the signal is aborted, and goes on where it was after a break.
 * @param {{ namespace?: string }} filter @param {AbortSignal} signal
 * @param {(event: Activity) => void} onEvent @param {(isLive: boolean) => void} onState
 */
export async function follow(filter, signal, onEvent, onState = () => {}) {
  let [after, pause] = ["", 500];
  while (!signal.aborted) {
    // A browser opens six connections to a host, so a few tabs' streams would leave the others none.
    const flipped = new AbortController();
    const until = AbortSignal.any([signal, flipped.signal]);
    document.addEventListener("visibilitychange", () => flipped.abort(), { signal: until });
    if (document.hidden) {
      await new Promise((resume) => until.addEventListener("abort", resume));
      continue;
    }
    try {
      const address = `${API}/events${queryOf(inTenant({ ...filter, after }))}`;
      const response = await request(address, { signal: until });
      for await (const { id = after, event, data } of messagesOf(response)) {
        [after, pause] = [id, 500];
        if (event === "ready" || event === "reset") onState(true);
        else if (data) onEvent(JSON.parse(data));
      }
    } catch {
      // Whatever broke it, the state says so and the loop tries again.
    }
    flipped.abort();
    onState(false);
    await new Promise((resume) => setTimeout(resume, pause));
    pause = Math.min(2 * pause, LONGEST_PAUSE_MS);
  }
}

/** @param {Response} response @returns {AsyncGenerator<Record<string, string | undefined>>} */
async function* messagesOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; (chunk = await reader?.read()) && !chunk.done;) {
    const messages = (rest + chunk.value).split("\n\n");
    rest = messages.pop() ?? "";
    for (const message of messages) {
      yield Object.fromEntries(message.split("\n").map((line) => line.split(/: ?(.*)/s, 2)));
    }
  }
}

/** Runs the action at most once in each period, at its end. @param {number} ms @param {AbortSignal} signal @param {() => unknown} action */
export function throttled(ms, signal, action) {
  let timer = 0;
  signal.addEventListener("abort", () => clearTimeout(timer));
  return () => {
    timer ||= setTimeout(() => {
      timer = 0;
      action();
    }, ms);
  };
}
