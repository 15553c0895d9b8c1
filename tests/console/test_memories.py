"""Finding, reading and changing memories."""

import re

from browsers import follow, go, press, says, sign_in
from playwright.sync_api import expect
from team import QUEUE, Team


def titles(page):
    return page.locator(".hit h3")


def test_a_search_shows_relevance_and_what_may_be_outdated(ana, visit):
    ana.store("Log retention", "Application logs are kept for 14 days.")
    ana.store("After the audit", "Application logs are now kept for 90 days.")
    page = visit(ana)
    page.keyboard.press("/")
    page.keyboard.type("how long are application logs kept ")
    expect(titles(page)).to_have_text(["After the audit", "Log retention"])
    expect(page.locator(".assessment").first).to_have_text(re.compile(r"^Relevance \d+%$"))

    page.get_by_role("searchbox").fill("which insurer covers the warehouse against floods and fallen logs ")
    expect(page.get_by_text("Weak match")).to_have_count(2)
    page.get_by_role("link", name="Possibly outdated").click()
    expect(page.get_by_role("heading", name="After the audit", level=1)).to_be_visible()


def test_search_open_edit_and_compare(ana, visit):
    memory = ana.store("Job queue", QUEUE, namespace="shop")
    ana.store("Lunch", "Thursdays are for ramen.")
    page = visit(ana)
    page.keyboard.press("/")
    expect(titles(page)).to_have_text(["Lunch", "Job queue"])
    page.keyboard.type("failov")
    expect(titles(page)).to_have_text(["Job queue"])
    expect(page.locator("mark").first).to_have_text("failover")

    page.get_by_title("Why this score?").click()
    expect(page.locator(".parts")).to_contain_text("Has the query's words")
    total = float(page.get_by_title("Why this score?").inner_text().split()[1])
    assert abs(sum(map(float, page.locator(".figure").all_inner_texts())) - total) < 0.01

    page.get_by_role("searchbox").press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Why not Redis")).to_be_visible()
    expect(page.get_by_role("cell", name="4,000")).to_be_visible()
    expect(page.get_by_text("Not signed")).to_be_visible()

    page.keyboard.press("e")
    page.get_by_label("Text, in Markdown").fill(QUEUE.replace("five times", "*seven* times"))
    expect(page.locator(".preview em")).to_have_text("seven")
    page.get_by_label("Tags").fill("queue, jobs")
    page.keyboard.press("Control+Enter")
    expect(page.locator("article em")).to_have_text("seven")
    assert ana.read(memory)["tags"] == ["queue", "jobs"]

    follow(page, "History")
    expect(page.locator(".diff del")).to_have_text("five")
    expect(page.locator(".diff ins")).to_have_text("*seven*")
    expect(page.locator(".facts ins")).to_have_text('["queue","jobs"]')
    press(page, "Bring back the text of version 1")
    expect(page.locator(".diff ins")).to_have_text("five")
    assert (ana.read(memory)["content"], ana.read(memory)["version"]) == (QUEUE, 3)
    page.get_by_label("Earlier version").select_option(label="Version 1")
    expect(page.locator(".diff ins")).to_have_count(0)


def test_filters_narrow_and_pages_follow(ana, visit):
    rows = [{"title": f"Filler {number}", "content": f"Pear {number}"} for number in range(35)]
    assert ana.request("POST", "/memories/bulk", rows).status == 200
    odd = {"namespace": "farm/north", "kind": "decision", "tier": "mid", "tags": ["ripe"]}
    ana.through("picker").store("The one", "Pear trees stay.", **odd)
    page = visit(ana)
    follow(page, "Memories")
    expect(titles(page)).to_have_count(30)
    press(page, "Show more")
    expect(titles(page)).to_have_count(36)
    expect(page.get_by_role("button", name="Show more")).to_be_hidden()
    for query in ("", "pear"):
        for narrowing in ("namespace=farm", "kind=decision", "tier=mid", "tag=ripe", "agent=picker"):
            go(page, f"/memories?query={query}&{narrowing}")
            expect(titles(page)).to_have_text(["The one"])
    page.get_by_label("Author").fill("nobody")
    expect(page.get_by_role("heading", name="Nothing matches")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Author")).to_have_value("nobody")


def test_promote_archive_restore_and_delete(ana, visit):
    memory = ana.store("Short-lived", "Mind the gap.", tier="short")
    page = visit(ana)
    go(page, f"/memories/{memory}")
    press(page, "Promote")
    press(page.get_by_role("dialog"), "Promote")
    says(page, "Promoted")
    assert ana.read(memory)["tier"] == "long"
    press(page, "Archive")
    expect(page.get_by_text("Agents no longer recall it")).to_be_visible()
    go(page, "/memories?archived=true")
    follow(page, "Short-lived")
    press(page, "Restore")
    says(page, "Restored")
    press(page, "Delete")
    page.keyboard.press("Escape")
    assert ana.get("/memories")["count"] == 1
    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_role("heading", name="No memories yet")).to_be_visible()
    assert ana.request("GET", f"/browse/{memory}").status == 404


def test_an_edit_loses_nobody_s_text(ana, visit):
    memory = ana.store("Rota", "Monday: Ana\r\nTuesday: Bo")
    page = visit(ana, refused=[400, 409])
    go(page, f"/memories/{memory}/edit")
    page.get_by_label("Title").fill("On call")
    page.get_by_label("Namespace").fill("no spaces")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("namespace", re.IGNORECASE))
    page.get_by_label("Namespace").fill("global")
    page.reload()
    expect(page.get_by_label("Title")).to_have_value("On call")

    ana.edit(memory, title="Week 12", content="Monday: Cy\r\nTuesday: Bo")
    press(page, "Save")
    expect(page.get_by_role("dialog").locator("del")).to_have_text("Week 12")
    assert ana.read(memory)["title"] == "Week 12"
    press(page, "Save mine anyway")
    says(page, "Saved")
    assert [ana.read(memory)[name] for name in ("title", "content")] == [
        "On call",
        "Monday: Cy\r\nTuesday: Bo",
    ]


def test_the_browser_signs_where_that_is_required(operator, ana, visit):
    operator.post("/projects", name="vault", members=["ana"])
    memory = ana.store("Door code", "It changes monthly.", namespace="vault")
    operator.send("PUT", "/projects/vault", require_signatures=True)
    page = visit(ana, refused=[403])
    for number, text in enumerate(["It changes weekly, “naïvely” 🚪.", "It changes daily."]):
        go(page, f"/memories/{memory}/edit")
        page.get_by_label("Text, in Markdown").fill(text)
        press(page, "Save")
        if number == 0:
            press(page, "Make a key and sign")
        expect(page.locator("article")).to_have_text(text)
        expect(page.get_by_text("Signed by ana")).to_be_visible()
    press(page, "Sign out")
    expect(page.get_by_label("API key")).to_be_visible()
    [[key]] = [agent["keys"] for agent in ana.get("/agents")["agents"] if agent["agent_id"] == "ana"]
    assert key["revoked_at"]


def test_an_event_arrives_live(operator, ana, visit):
    page = visit(ana)
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    operator.invite("bo").store("Bo's own", "Private to Bo.")
    ana.through("codex").store("Fresh", "Just learnt.")
    expect(page.locator(".feed li")).to_have_text([re.compile("codex stored Fresh")])
    expect(page.locator(".tile strong").first).to_have_text("1")


def test_an_edit_is_credited_to_its_editor(operator, ana, visit):
    bo = operator.invite("bo")
    operator.post("/projects", name="shop", members=["ana", "bo"])
    bo.edit(ana.store("Prices", "With tax.", namespace="shop"), content="Without tax.")
    page = visit(ana)
    expect(page.locator(".feed li")).to_have_text([re.compile("bo changed Prices")])
    follow(page, "Prices")
    expect(page.locator("main")).to_contain_text("Last changed bybo")


def test_a_hidden_tab_holds_no_connection_and_catches_up(ana, visit):
    page = visit(ana)
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    # Headless Chromium hides no tab by itself.
    flip = """hidden => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/events")):
        page.evaluate(flip, True)
    ana.store("Meanwhile", "While nobody looked.")
    page.evaluate(flip, False)
    expect(page.locator(".feed li")).to_have_text([re.compile("ana stored Meanwhile")])


def test_the_feed_misses_nothing_across_a_break(ana, visit):
    page = visit()
    cursor = ana.get("/events/page?after=now")["next_cursor"]

    def break_off(route):
        ana.store("Meanwhile", "While the stream was down.")
        route.fulfill(content_type="text/event-stream", body=f"event: ready\nid: {cursor}\ndata: {{}}\n\n")

    page.route("**/api/v1/events", break_off)
    sign_in(page, ana)
    expect(page.locator(".feed li")).to_have_text([re.compile("ana stored Meanwhile")])


def test_the_graph_can_be_explored(operator, llm, visit):
    team = Team(operator, llm)
    page = visit(team.ana)
    go(page, "/graph")
    node = page.get_by_role("button", name="Outbox pattern").locator("circle")
    node.hover()
    before = node.bounding_box()
    page.mouse.down()
    page.mouse.move(before["x"] + 60, before["y"] + 40)
    page.mouse.up()
    assert node.bounding_box()["x"] > before["x"] + 40
    node.click()
    expect(page.locator(".summary")).to_contain_text("a relay publishes them")
    follow(page, "Centre on it")
    page.get_by_label("Depth").select_option("1")
    expect(page.locator(".node")).to_have_count(3)
    follow(page, "Open")
    expect(page.locator(".lineage")).to_contain_text("March failover")


def test_each_finding_has_its_fix(ana, visit):
    old = {"created_at": "2020-01-01T00:00:00Z", "updated_at": "2020-01-01T00:00:00Z", "tier": "long"}
    dusty = {"id": "dusty", "title": "Fax", "content": "The fax machine stands behind the second desk."}
    assert ana.post("/import", memories=[dusty | old])["imported"] == 1
    copy = ana.store(
        "Deploys", "We deploy to production on Tuesday mornings after smoke tests pass.", tier="long"
    )
    kept = ana.store("Deploy day", "We deploy to production on Tuesday mornings after the smoke tests pass.")
    wrong = ana.store("Pool", "The checkout service keeps 20 database connections in its pool.")
    right = ana.store("Pool now", "The checkout service keeps 50 database connections in its pool.")
    vague = ana.store("Idea", "Maybe cache stuff.")
    page = visit(ana)
    go(page, "/quality?tab=contradictions")
    expect(page.locator(".excerpt mark")).to_have_text(["50", "20"])
    fixes = {
        "duplicates": "Keep only this",
        "contradictions": "This is right",
        "vague": "Archive",
        "stale": "Still true",
    }
    for kind, fix in fixes.items():
        go(page, f"/quality?tab={kind}")
        page.get_by_role("button", name=fix).first.click()
        expect(page.get_by_role("heading", name="Nothing to fix here")).to_be_visible()
    assert {row["id"] for row in ana.get("/browse?archived=true")["memories"]} == {copy, vague}
    assert ana.read(kept)["tier"] == "long"
    [link] = ana.get(f"/links/{wrong}")["links"]
    assert (link["source_id"], link["relation"]) == (right, "supersedes")


def test_saving_over_an_edit_keeps_its_narrower_scope(ana, visit):
    memory = ana.store("Rota", "Monday: Ana", scope="team")
    page = visit(ana, refused=[409])
    go(page, f"/memories/{memory}/edit")
    page.get_by_label("Title").fill("On call")
    page.get_by_label("Scope").select_option("collective")

    ana.edit(memory, content="Monday: Ana, who is leaving", scope="private")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("Its scope is now “private”")
    press(page, "Save mine anyway")
    says(page, "Saved")
    saved = ana.read(memory)
    assert (saved["title"], saved["metadata"]["scope"]) == ("On call", "private")
