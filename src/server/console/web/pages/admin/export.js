/** @import { Page } from "../../lib/router.js" */
import { API, inTenant, queryOf, request } from "../../lib/api.js";
import { lateNamespacePicker } from "../../lib/cards.js";
import { h } from "../../lib/dom.js";
import { button } from "../../lib/forms.js";
import { icon } from "../../lib/icons.js";
import { me } from "../../lib/session.js";
import { heading, panel } from "../../lib/widgets.js";

/** @type {Page} */
export async function exporting({ query: { namespace }, signal }) {
  const download = (
    /** @type {string} */ label,
    /** @type {string} */ path,
    /** @type {string} */ extension,
  ) =>
    h(
      "div.row",
      button(
        [icon("download"), label],
        async () => {
          // A plain link could not carry the session's header.
          const file = await (await request(path + queryOf(inTenant({ namespace })))).blob();
          const address = URL.createObjectURL(file);
          h("a", {
            href: address,
            download: `${me.tenant_name}-${new Date().toISOString().slice(0, 10)}.${extension}`,
          }).click();
          setTimeout(() => URL.revokeObjectURL(address), 60_000);
        },
        { class: "primary" },
      ),
    );
  return [
    heading(
      "Export",
      "An export has everyone's memories, private ones too. Keep it as safe as the store.",
      lateNamespacePicker(namespace, signal),
    ),
    h(
      "div.sides",
      panel("JSON", [
        h(
          "p",
          "Memories with their history, links and archive. ",
          h("code", "ai-memory import"),
          " reads it back.",
        ),
        download("Download JSON", `${API}/export`, "json"),
      ]),
      panel("Obsidian vault", [
        h(
          "p",
          "A zip with a Markdown file for each live memory, with front matter and wiki links. Unpack it, and open the folder as a vault.",
        ),
        download("Download the vault", "vault", "zip"),
      ]),
    ),
  ];
}
