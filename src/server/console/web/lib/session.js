// Who is signed in, and the ways in and out.

/** @import { Output } from "api" */
import { call, keepStanding, request, standing } from "./api.js";

/** @typedef {{ is_signed_in: boolean, reason?: string, renew_in_secs?: number, issuers: string[], is_launched: boolean }} State */

const DEPARTURE = "ai-memory:departure";
const HERE = location.origin + location.pathname;

/** Set before any page is shown. @type {Output<"whoami">} */
export let me;
let renewal = 0;

export const isAdmin = () => me.role === "admin";
export const mayWrite = () => me.role !== "reader";

/** Asking also renews an issuer's token that is about to expire. @returns {Promise<State>} */
export async function state() {
  /** @type {State} */
  const answer = await (await request("session")).json();
  clearTimeout(renewal);
  if (answer.renew_in_secs !== undefined) {
    const seconds = Math.min(Math.max(answer.renew_in_secs, 1) + 1, 3600);
    // If this fails, the next refused request asks again.
    renewal = setTimeout(() => state().catch(() => {}), seconds * 1000);
  }
  return answer;
}

export async function identify() {
  me = await call("whoami", {}).catch((failure) => {
    const { tenant, ...rest } = standing();
    if (!tenant) throw failure;
    // The chosen tenant may have been erased or suspended since.
    keepStanding(rest);
    return call("whoami", {});
  });
}

/** @param {object} proof @param {{ name?: string, tenant?: string }} choices */
export async function signIn(proof, choices = {}) {
  keepStanding(choices);
  const { token } = await (await request("session", { body: proof })).json();
  keepStanding({ ...choices, token });
}

/** @param {string} issuer */
export async function leaveFor(issuer) {
  const answer = await request("session/authorization", { body: { issuer, redirect_uri: HERE } });
  const { url, state, verifier } = await answer.json();
  sessionStorage.setItem(DEPARTURE, JSON.stringify({ issuer, state, verifier, hash: location.hash }));
  location.assign(url);
}

/** Finishes a sign-in that the address carries, from an issuer or from `dashboard`, and takes it out of the history. */
export async function arrive() {
  const [page, query] = location.hash.split("?");
  const { key, name, tenant } = Object.fromEntries(new URLSearchParams(query));
  const returned = Object.fromEntries(new URLSearchParams(location.search));
  if (page === "#/sign-in") {
    history.replaceState(null, "", HERE);
    // On a shared daemon, a link could otherwise sign someone in as its sender.
    if (key && (await state()).is_launched) await signIn({ key }, { name, tenant });
  } else if (returned.state) {
    const { issuer, state, verifier, hash = "" } = JSON.parse(sessionStorage.getItem(DEPARTURE) ?? "{}");
    sessionStorage.removeItem(DEPARTURE);
    history.replaceState(null, "", HERE + hash);
    if (returned.state !== state) throw new Error("That sign-in did not begin in this tab. Try again.");
    if (!returned.code)
      throw new Error(`The provider refused: ${returned.error_description ?? returned.error}`);
    await signIn({ issuer, redirect_uri: HERE, code: returned.code, verifier });
  }
}

export async function signOut() {
  await request("session", { method: "DELETE" });
  keepStanding({});
  sessionStorage.clear();
}
