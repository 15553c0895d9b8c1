// The other sites, and how far apart they are from this one.

/** @import { Output } from "api" @import { Page } from "../../lib/router.js" */
import { call } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { counted, number, when } from "../../lib/format.js";
import { button } from "../../lib/forms.js";
import { badge, empty, heading, panel, table } from "../../lib/widgets.js";

const POLL_MS = 5000;

/** @type {Page} */
export async function peers({ signal }) {
  const status = await call("federation_status", {}, signal);
  if (!status.enabled) {
    return [
      heading("Peers"),
      empty(
        "globe",
        "This site stands alone",
        "Sites that federate keep each other's memories, and outlive each other's outages.",
        "ai-memory serve --quorum-peers URL --quorum-writes 2",
      ),
    ];
  }
  const [list, comparison] = [h("div"), h("div")];
  const show = (/** @type {typeof status} */ { peers }) =>
    fill(list, table(["Peer", "State", "We lack", "It lacks", "Quarantined", "Caught up"], peers.map(row)));
  const timer = setInterval(
    () =>
      call("federation_status", {}, signal).then(show, () =>
        fill(list, h("p.banner.warn", "This site does not answer.")),
      ),
    POLL_MS,
  );
  signal.addEventListener("abort", () => clearInterval(timer));
  show(status);
  const compare = async () => fill(comparison, verdict(await call("federation_verify", {}, signal)));
  return [
    heading(
      "Peers",
      `A write is acknowledged when ${counted(status.quorum_writes, "site has", "sites have")} it.`,
      button("Compare the sites", compare, { class: "primary" }),
    ),
    status.note && h("p.banner.warn", status.note),
    comparison,
    panel("Sites", list),
  ];
}

/** @param {number | null | undefined} count */
const lag = (count) => (count == null ? "unknown" : counted(count, "entry", "entries"));

/** @param {Output<"federation_status">["peers"][number]} peer */
const row = (peer) => [
  h("div", h("strong", peer.name), h("br"), h("small", peer.url)),
  h(
    "div",
    peer.reachable == null
      ? badge("not called")
      : peer.reachable
        ? badge("reachable", "good")
        : badge("unreachable", "bad"),
    h("br"),
    h("small", peer.detail),
  ),
  lag(peer.lag),
  lag(peer.lag_there),
  peer.quarantined ? badge(number(peer.quarantined), "bad") : "none",
  peer.caught_up_at ? when(peer.caught_up_at) : "not yet",
];

/** @param {Output<"federation_verify">} found */
const verdict = ({ ok, compared, problems }) =>
  h(
    ok ? "div.banner.good" : "div.banner.bad",
    { role: "status" },
    h("strong", ok ? "Every site has the same records." : "The sites differ, or one did not answer."),
    h(
      "ul",
      compared.map((each) =>
        h(
          "li",
          `${each.peer}, tenant ${each.tenant}: ${counted(each.records_here, "record")} here, and ${number(each.records_there)} there`,
        ),
      ),
      problems.map(({ detail }) => h("li", detail)),
    ),
  );
