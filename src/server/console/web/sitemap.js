// Every page, by the section that it is in. Hiding one is a courtesy: the daemon checks each request.

/** @import { IconName } from "./lib/icons.js" @import { Page } from "./lib/router.js" */
import { fit } from "./lib/router.js";
import { isAdmin, me } from "./lib/session.js";
import { empty } from "./lib/widgets.js";
import { actions } from "./pages/actions.js";
import { audit } from "./pages/admin/audit.js";
import { exporting } from "./pages/admin/export.js";
import { keys } from "./pages/admin/keys.js";
import { peers } from "./pages/admin/peers.js";
import { quotas } from "./pages/admin/quotas.js";
import { browse } from "./pages/browse.js";
import { editor } from "./pages/editor.js";
import { graph } from "./pages/graph.js";
import { history } from "./pages/history.js";
import { memory } from "./pages/memory.js";
import { overview } from "./pages/overview.js";
import { quality } from "./pages/quality.js";
import { review } from "./pages/review.js";
import { sessions } from "./pages/sessions.js";
import { conversation, session } from "./pages/transcripts.js";

/** @typedef {{ name: string, icon: IconName, key?: string, isFor?: () => boolean, pages: Record<string, Page> }} Section */

/** A section's first page is the one that its link opens. @type {Section[]} */
const SECTIONS = [
  { name: "Overview", icon: "overview", key: "o", pages: { "/": overview } },
  {
    name: "Memories",
    icon: "search",
    key: "m",
    pages: {
      "/memories": browse,
      "/memories/*": memory,
      "/memories/*/edit": editor,
      "/memories/*/history": history,
    },
  },
  { name: "Graph", icon: "graph", key: "g", pages: { "/graph": graph } },
  {
    name: "Sessions",
    icon: "chat",
    key: "s",
    pages: { "/sessions": sessions, "/sessions/*": session, "/conversations/*": conversation },
  },
  { name: "Quality", icon: "spark", key: "q", pages: { "/quality": quality } },
  { name: "Review", icon: "inbox", key: "r", pages: { "/review": review } },
  { name: "Actions", icon: "flow", key: "a", pages: { "/actions": actions } },
  { name: "Keys", icon: "key", isFor: isAdmin, pages: { "/keys": keys } },
  { name: "Quotas", icon: "gauge", isFor: isAdmin, pages: { "/quotas": quotas } },
  { name: "Peers", icon: "globe", isFor: () => me.is_operator, pages: { "/peers": peers } },
  { name: "Audit trail", icon: "shield", isFor: isAdmin, pages: { "/audit": audit } },
  { name: "Export", icon: "download", isFor: isAdmin, pages: { "/export": exporting } },
];

export const sections = () => SECTIONS.filter(({ isFor }) => isFor?.() ?? true);

/** @param {string} path @returns {{ page: Page, id: string, section?: Section }} */
export function pageAt(path) {
  for (const section of sections()) {
    for (const [pattern, page] of Object.entries(section.pages)) {
      const id = fit(pattern, path);
      if (id !== undefined) return { page, id, section };
    }
  }
  return {
    id: "",
    page: async () =>
      empty("search", "No such page", "The address is wrong, or the page needs rights that you lack."),
  };
}
