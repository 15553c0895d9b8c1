/** @import { State } from "../lib/session.js" */
import { standing } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capital } from "../lib/format.js";
import { button, field, form, input } from "../lib/forms.js";
import { leaveFor, signIn } from "../lib/session.js";

/** @param {State} state @param {string} problem Why an attempt failed. @param {() => Promise<void>} onward */
export function signInPage({ issuers, is_launched, reason = "" }, problem, onward) {
  document.title = "Sign in · ai-memory";
  const key = input("key", "", { type: "password", required: true, autocomplete: "current-password" });
  const submit = async (/** @type {Record<string, string>} */ { key, name }) => {
    await signIn({ key }, { name: name.trim() });
    await onward();
  };
  const warning = problem || (standing().token ? capital(reason) : "");
  queueMicrotask(() => key.focus());
  return h(
    "main.sign-in",
    h(
      "div.panel.stack",
      h("img", { src: "assets/icon.svg", alt: "" }),
      h("h1", "Sign in to ai-memory"),
      h("p.banner.warn", { role: "alert" }, warning),
      is_launched && h("p.muted", "Open the link that ", h("code", "ai-memory dashboard"), " printed."),
      issuers.map((issuer) =>
        button(`Continue with ${new URL(issuer).host}`, () => leaveFor(issuer), { class: "primary" }),
      ),
      form(
        submit,
        field("API key", key, is_launched ? undefined : "An admin can make you one, under Keys."),
        h(
          "details",
          h("summary", "Does the whole fleet share this key?"),
          field(
            "Your name",
            input("name", "", { autocomplete: "username" }),
            "You then see and write as this agent.",
          ),
        ),
        h(issuers.length > 0 ? "button" : "button.primary", "Sign in"),
      ),
    ),
  );
}
