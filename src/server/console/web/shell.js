// What surrounds every page: the navigation, who is signed in, and the theme.

/** @import { Section } from "./sitemap.js" @import { IconName } from "./lib/icons.js" */
import { call, keepStanding, standing } from "./lib/api.js";
import { h, set } from "./lib/dom.js";
import { button, field, select } from "./lib/forms.js";
import { icon } from "./lib/icons.js";
import { showShortcuts } from "./lib/keyboard.js";
import { href } from "./lib/router.js";
import { me, signOut } from "./lib/session.js";
import { retire } from "./lib/signing.js";
import { sections } from "./sitemap.js";

const THEME = "ai-memory:theme";

export function restoreTheme() {
  set(document.documentElement, { "data-theme": localStorage.getItem(THEME) });
}

/** Choosing what the system has goes back to following the system. */
function switchTheme() {
  if (localStorage.getItem(THEME) === opposite()) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, opposite());
  restoreTheme();
}

const opposite = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");

/** @param {boolean} isOpen */
const openMenu = (isOpen) => document.getElementById("menu")?.setAttribute("aria-expanded", String(isOpen));

/** @param {Section} [section] */
export function markCurrent(section) {
  openMenu(false);
  for (const link of document.querySelectorAll(".sections a")) {
    link.ariaCurrent = link.textContent === section?.name ? "page" : null;
  }
}

/** @param {() => Promise<void>} restart */
async function tenantPicker(restart) {
  const { tenants } = await call("tenant_list", {});
  const names = tenants.filter(({ status }) => status === "active").map(({ name }) => name);
  const choice = select("tenant", names, me.tenant_name);
  choice.addEventListener("change", () => {
    keepStanding({ ...standing(), tenant: choice.value });
    history.replaceState(null, "", href("/"));
    void restart();
  });
  return names.length > 1 && field("Tenant", choice);
}

/** @param {string} label @param {IconName} name @param {() => unknown} action */
const tool = (label, name, action, attributes = {}) =>
  button(icon(name), action, { class: "quiet", title: label, "aria-label": label, ...attributes });

/** @param {HTMLElement} main @param {() => Promise<void>} restart */
export async function shell(main, restart) {
  const link = (/** @type {Section} */ { name, icon: picture, key, pages }) =>
    h("a", { href: href(Object.keys(pages)[0]), "data-goto": key }, icon(picture), name);
  const { shared = [], admin } = Object.groupBy(sections(), ({ isFor }) => (isFor ? "admin" : "shared"));
  const menu = tool("Menu", "menu", () => openMenu(menu.ariaExpanded !== "true"), { id: "menu" });
  const leave = async () => {
    await retire();
    await signOut();
    await restart();
  };
  const role = me.is_operator ? "operator" : me.role;
  return h(
    "div.shell",
    button("Skip to the page", () => main.querySelector("h1")?.focus(), { class: "skip" }),
    h(
      "aside.sidebar",
      h(
        "div.brand",
        h("a", { href: href("/") }, h("img", { src: "assets/icon.svg", alt: "" }), "ai-memory"),
        menu,
      ),
      h(
        "nav.sections",
        { "aria-label": "Sections" },
        shared.map(link),
        admin && [h("h2", "Admin"), admin.map(link)],
      ),
      h(
        "footer",
        me.is_operator && (await tenantPicker(restart)),
        h(
          "div.me",
          h("strong", { title: me.principal }, me.principal),
          h("small", `${role} in ${me.tenant_name}`),
        ),
        h(
          "div.row",
          tool("Light or dark", "theme", switchTheme),
          tool("Keyboard shortcuts", "keyboard", showShortcuts),
          me.credential !== "keyless" && tool("Sign out", "leave", leave),
        ),
      ),
    ),
    main,
  );
}
