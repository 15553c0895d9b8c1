"""The admin's pages."""

import contextlib
import json
import sqlite3
import zipfile

from browsers import follow, go, press, says
from playwright.sync_api import expect
from sites import Person


def test_a_key_is_made_rotated_and_revoked(ana, visit):
    page = visit(ana)
    follow(page, "Keys")

    def revealed():
        holder = Person(ana.site, page.locator(".secret").inner_text())
        press(page, "Done")
        return holder

    press(page, "New key")
    page.get_by_label("Principal").fill("ci")
    page.get_by_label("Role").select_option("reader")
    press(page, "Make the key")
    first = revealed()
    assert first.get("/whoami").items() >= {"principal": "ci", "role": "reader"}.items()
    rows = page.get_by_role("row").filter(has=page.get_by_role("cell", name="ci", exact=True))
    row = rows.filter(has_text="active")
    press(row, "Rotate")
    page.get_by_label("The old key works").select_option(label="No longer")
    press(page.get_by_role("dialog"), "Rotate")
    second = revealed()
    assert [key.request("GET", "/whoami").status for key in (first, second)] == [401, 200]
    expect(rows).to_have_count(2)
    press(row, "Revoke")
    press(page.get_by_role("dialog"), "Revoke")
    says(page, "Revoked")
    assert second.request("GET", "/whoami").status == 401
    assert second.key not in page.content()


def test_a_quota_is_set(operator, ana, visit):
    bo = operator.invite("bo")
    bo.store("One", "The first of the day.")
    page = visit(ana)
    follow(page, "Quotas")
    row = page.get_by_role("row").filter(has=page.get_by_role("cell", name="bo", exact=True))
    press(row, "Change")
    page.get_by_label("Memories a day").fill("1")
    press(page, "Save")
    expect(row).to_contain_text("1 of 1")
    assert bo.request("POST", "/memories", {"title": "Two", "content": "One too many."}).status == 429


def test_the_audit_trail_is_verified(operator, ana, store, postgres, visit):
    ana.store("One", "Something to account for.")
    page = visit(ana)
    follow(page, "Audit trail")
    page.get_by_label("Who").fill("ana")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    press(page, "Verify the chain")
    expect(page.get_by_text("The chain is whole")).to_be_visible()

    forgery = "UPDATE journal SET actor = 'bo' WHERE actor = 'ana'"
    if store:
        postgres.sql(forgery, store["STORE_URL"].replace("memory@", "postgres@"))
    else:
        [file] = operator.site.home.rglob("*.db")
        with contextlib.closing(sqlite3.connect(file)) as database, database:
            database.execute(forgery)
    press(page, "Verify the chain")
    expect(page.get_by_text("The check found")).to_be_visible()


def test_exports_download(ana, visit):
    ends = [ana.store(title, f"About {title}.", namespace="shop") for title in ("Tax", "../../Prices")]
    ana.post("/links", source_id=ends[1], target_id=ends[0])
    ana.store("Elsewhere", "Not asked for.", namespace="farm")
    page = visit(ana)
    go(page, "/export?namespace=shop")

    def download(label):
        with page.expect_download() as arriving:
            press(page, label)
        return arriving.value.path()

    assert {memory["id"] for memory in json.loads(download("Download JSON").read_text())["memories"]} == set(
        ends
    )
    with zipfile.ZipFile(download("Download the vault")) as vault:
        files = {name: vault.read(name).decode() for name in vault.namelist()}
    [tax] = [name for name in files if "About Tax." in files[name]]
    [prices] = files.keys() - {tax}
    assert prices.startswith("shop/") and ".." not in prices
    assert f"[[{tax.removesuffix('.md')}]]" in files[prices]


def test_the_operator_switches_tenants(operator, visit):
    operator.post("/tenants", name="acme")
    operator.invite("ana", tenant="acme").store("Acme's", "Only here.", scope="collective")
    operator.store("Default's", "Only there.")
    page = visit(operator)
    expect(page.locator(".feed a")).to_have_text(["Default's"])
    page.get_by_label("Tenant").select_option("acme")
    expect(page.locator(".feed a")).to_have_text(["Acme's"])
    for section in ("Keys", "Quotas", "Peers", "Audit trail", "Review", "Quality"):
        follow(page.get_by_role("navigation", name="Sections"), section)
        expect(page.locator("h1")).to_have_text(section)
    follow(page, "Overview")
    follow(page, "Acme's")
    expect(page.locator("article")).to_have_text("Only here.")


def test_the_operator_sees_only_the_chosen_tenant_s_keys(operator, visit):
    operator.post("/tenants", name="globex")
    operator.invite("gus", tenant="globex")
    operator.invite("dee")
    page = visit(operator)
    for tenant, listed, hidden in (("default", "dee", "gus"), ("globex", "gus", "dee")):
        page.get_by_label("Tenant").select_option(tenant)
        follow(page.get_by_role("navigation", name="Sections"), "Keys")
        expect(page.get_by_role("cell", name=listed, exact=True).first).to_be_visible()
        expect(page.get_by_role("cell", name=hidden, exact=True)).to_have_count(0)
