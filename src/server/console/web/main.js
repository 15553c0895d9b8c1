// Signs in, and then keeps the page in step with the address.

import { Refusal, watchStanding } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { refreshTimes } from "./lib/format.js";
import { button } from "./lib/forms.js";
import { listenForShortcuts } from "./lib/keyboard.js";
import { isAbort, messageOf } from "./lib/notices.js";
import { here, refresh } from "./lib/router.js";
import { arrive, identify, state } from "./lib/session.js";
import { empty } from "./lib/widgets.js";
import { signInPage } from "./pages/sign-in.js";
import { markCurrent, restoreTheme, shell } from "./shell.js";
import { pageAt } from "./sitemap.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
const main = h("main");
let leaving = new AbortController();

/** @param {unknown} failure @param {() => unknown} retry */
function failurePage(failure, retry) {
  if (failure instanceof Refusal && failure.status === 404) {
    return empty("search", "Not found", "It may have been deleted, or it is not yours to see.");
  }
  return empty("shield", "This page could not be shown", [
    messageOf(failure),
    h("br"),
    button("Try again", retry),
  ]);
}

async function draw({ isInPlace = false } = {}) {
  if (!main.isConnected) return;
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const { path, query } = here();
  const { page, id, section } = pageAt(path);
  main.ariaBusy = "true";
  markCurrent(section);
  const content = await page({ id, query, signal }).catch(
    (failure) => isAbort(failure) || failurePage(failure, refresh),
  );
  if (signal.aborted || content === true) return;
  const focused = document.activeElement?.getAttribute("name");
  fill(main, content);
  main.ariaBusy = null;
  document.title = `${main.querySelector("h1, h2")?.textContent} · ai-memory`;
  if (!isInPlace) scrollTo(0, 0);
  const next =
    main.querySelector(isInPlace && focused ? `[name="${focused}"]` : "[data-focus]") ??
    main.querySelector("h1");
  if (next instanceof HTMLElement && !document.querySelector("dialog")) next.focus({ preventScroll: true });
}

async function start() {
  leaving.abort();
  try {
    const problem = await arrive().then(() => "", messageOf);
    const session = await state();
    if (!session.is_signed_in) return fill(app, signInPage(session, problem, start));
    await identify();
    fill(main);
    fill(app, await shell(main, start));
    await draw();
  } catch (failure) {
    fill(app, failurePage(failure, start));
  }
}

restoreTheme();
listenForShortcuts();
watchStanding(start);
setInterval(refreshTimes, 30_000);
addEventListener("hashchange", () => (here().path === "/sign-in" ? start() : draw()));
addEventListener("refresh", () => draw({ isInPlace: true }));
addEventListener("unauthorized", async () => {
  // An issuer's token may only have needed renewing.
  if (main.isConnected && (await state().catch(() => undefined))?.is_signed_in === false) await start();
});
await start();
