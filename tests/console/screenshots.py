"""Saves a picture of every page: light, dark and on a phone. docs/guides/console.md has the command."""

import sys
import tempfile
from pathlib import Path

import browsers
import mocks
import sites
from team import Team

DESK, PHONE = {"width": 1360, "height": 860}, {"width": 390, "height": 800}
LOOKS = {"light": (DESK, "light"), "dark": (DESK, "dark"), "phone": (PHONE, "light")}


def shoot(browser, person, pages, folder):
    for look, (viewport, scheme) in LOOKS.items():
        page = browser.new_page(viewport=viewport, color_scheme=scheme)
        page.goto(f"{person.site.url}/ui/", wait_until="networkidle")
        page.screenshot(path=folder / f"{look}-sign-in.png")
        browsers.sign_in(page, person)
        for name, (address, _) in pages.items():
            browsers.go(page, address)
            for reasons in page.locator(".score summary").all()[:1]:
                reasons.click()
            page.wait_for_timeout(400)
            page.screenshot(path=folder / f"{look}-{name}.png")
        page.close()


def main(folder):
    llm = mocks.Llm()
    with tempfile.TemporaryDirectory() as home, mocks.serving(llm) as url, browsers.chromium() as browser:
        with sites.serve(Path(home), **llm.settings(url)) as operator:
            team = Team(operator, llm)
            shoot(browser, team.ana, team.pages(), folder)
        with sites.quarrelling_sites(Path(home)) as (operator, _):
            pages = {name: (f"/{name}", "") for name in ("review", "peers", "graph", "sessions", "actions")}
            shoot(browser, operator, {f"federated-{name}": page for name, page in pages.items()}, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
