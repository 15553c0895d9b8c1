// Short messages in a corner, which screen readers read out.

import { h } from "./dom.js";
import { capital } from "./format.js";

/** Ends an action that has not failed: the person cancelled it, or it waits for someone else. */
export class Interruption extends Error {}

/** @param {string} text @param {"good" | "warn" | "bad"} tone */
export function notify(text, tone = "good") {
  const notice = h(`p.notice.${tone}`, text);
  notice.addEventListener("click", () => notice.remove());
  document.getElementById("notices")?.append(notice);
  setTimeout(() => notice.remove(), tone === "good" ? 4000 : 12_000);
}

/** @param {unknown} failure */
export const messageOf = (failure) => capital(failure instanceof Error ? failure.message : String(failure));

/** @param {unknown} failure */
export const isAbort = (failure) => failure instanceof DOMException && failure.name === "AbortError";

/** @param {unknown} failure */
export function report(failure) {
  if (isAbort(failure) || !messageOf(failure)) return;
  notify(messageOf(failure), failure instanceof Interruption ? "warn" : "bad");
}
