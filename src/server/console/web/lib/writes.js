// Writes, and the outcomes other than success that each can have.

/** @import { Input, Output } from "api" @import { Operation } from "./api.js" */
import { Refusal, call } from "./api.js";
import { confirm } from "./dialogs.js";
import { Interruption, notify } from "./notices.js";
import { me } from "./session.js";
import { attest, enrol } from "./signing.js";

const WAITING = "Nothing has changed yet: this waits for approval, under Review.";

/**
 * Resolves only if the write was made.
 * @template {Operation} Name @param {Name} name @param {Input<Name>} input @returns {Promise<Output<Name>>}
 */
export async function write(name, input) {
  const send = async () => call(name, { ...input, attestation: await attest(name, input) });
  const output = await send().catch(async (failure) => {
    if (!(failure instanceof Refusal && failure.code === "ATTESTATION_FAILED")) throw failure;
    await confirm(
      "Sign with this browser?",
      `This change must be signed. The console can make a key that stays in this browser, and bind it to ${me.principal}. Signing out revokes it.`,
      "Make a key and sign",
    );
    await enrol();
    return send();
  });
  const outcome =
    /** @type {{ pending_id?: string, quorum_met?: boolean, acks?: number, needed?: number }} */ (output);
  if (outcome.pending_id) throw new Interruption(WAITING);
  if (outcome.quorum_met === false) {
    notify(`Stored here, but only ${outcome.acks} of ${outcome.needed} sites have it so far.`, "warn");
  }
  return output;
}

/** The operation takes many ids, and so reports a refusal in its answer. @param {string} id @param {string} [reason] */
export async function archive(id, reason) {
  const { count, pending, refusal } = await write("archive", { ids: [id], reason });
  if (pending?.length) throw new Interruption(WAITING);
  if (count === 0) throw new Error(refusal ?? "That memory is gone, or is not yours to archive.");
}
