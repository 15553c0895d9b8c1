"""`add`, `search`, `context`, `get_all` and `delete_all`."""

import json
from datetime import UTC, datetime

import pytest
from ai_memory_client import ops
from scripted import scripted_model
from sites import serve

ANA, BO = "ana@example.com", "bo@example.com"
NOWHERE = "http://127.0.0.1:0"


@pytest.fixture
def memory(site, new_client, name):
    """With no signing key, in a new tenant."""
    site.ask("/tenants", {"name": name})
    key = site.ask("/keys", {"principal": "shop", "tenant": name}).json()["key"]
    return new_client(site.url, key, ca_cert=site.tls.authority)


def texts(answer):
    return [row["memory"] for row in answer["results"]]


def test_each_user_is_remembered_apart(memory):
    said = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "I live in Lisbon."},
        {"role": "assistant", "content": "A lovely city.", "tool_calls": object()},
    ]
    added = memory.add(said, user_id=ANA)
    [fact] = added["results"]
    assert (fact["memory"], fact["event"], len(added["turns"])) == ("I live in Lisbon.", "ADD", 2)
    memory.add("I live in Oslo.", BO)

    [hit] = memory.search("where do I live", user_id=ANA, limit=1)["results"]
    assert (hit["id"], hit["user_id"], hit["metadata"], hit["kind"]) == (fact["id"], ANA, {}, "memory")
    assert hit["score"] > 0 and datetime.fromisoformat(hit["created_at"]) <= datetime.now(UTC)
    kept = {row["memory"]: row.get("role") for row in memory.get_all(user_id=ANA)["results"]}
    assert kept == {"I live in Lisbon.": None, "A lovely city.": "assistant"}
    for block in memory.context("where do I live", user_id=ANA), memory.context(user_id=ANA):
        assert "Lisbon" in block and "Oslo" not in block
    assert memory.context("where do I live", user_id="nobody") == ""

    erased = memory.delete_all(user_id=ANA)
    assert erased["deleted"] == 3 and erased["receipt"]["receipt_id"]
    assert texts(memory.get_all(user_id=ANA)) == []
    assert texts(memory.get_all(user_id=BO)) == ["I live in Oslo."]


def test_the_user_may_be_given_in_filters(memory):
    memory.add({"role": "user", "content": "I like tea."}, filters={"user_id": ANA, "run_id": "r"})
    memory.add("I like coffee.", user_id=BO, run_id="r")
    for filters in (
        {"user_id": ANA},
        {"AND": [{"user_id": ANA}, {"run_id": "r"}]},
        {"OR": [{"user_id": ANA}]},
        {"user_id": ANA, "run_id": "*"},
    ):
        assert texts(memory.search(query="like", filters=filters, top_k=5)) == ["I like tea."]
        assert texts(memory.search(query="like", filters=filters)) == ["I like tea."]
        assert texts(memory.get_all(filters=filters)) == ["I like tea."]
    memory.delete_all(filters={"user_id": ANA})
    assert texts(memory.get_all(user_id=ANA)) == []


def test_any_text_is_an_id(memory):
    ids = [ANA, "Ana@example.com", "a/b", "a%2Fb", "Łukasz", ".", "..", "../x", "a b+c?d#e", "*", "null", "7"]
    for n, user_id in enumerate(ids):
        memory.add(f"My locker is number {n}.", user_id=user_id)
    for n, user_id in enumerate(ids):
        for answer in memory.get_all(user_id=user_id), memory.search("locker", user_id=user_id):
            assert [(row["user_id"], row["memory"]) for row in answer["results"]] == [
                (user_id, f"My locker is number {n}.")
            ]
        assert f"number {n}." in memory.context("locker", user_id=user_id)
        assert memory.delete_all(user_id=user_id)["deleted"] > 0
    assert memory.call(ops.user_list())["users"] == []


@pytest.mark.parametrize(
    "whose",
    [
        {},
        {"user_id": None},
        {"user_id": ""},
        {"user_id": 7},
        {"run_id": "r"},
        {"filters": {"user_id": None}},
        {"filters": {"user_id": "*"}},
        {"filters": {"user_id": {"in": [ANA, BO]}}},
        {"filters": {"OR": [{"user_id": ANA}, {"team": "web"}]}},
        {"user_id": ANA, "filters": {"NOT": [{"user_id": BO}]}},
        {"user_id": ANA, "filters": {"user_id": BO}},
    ],
    ids=str,
)
def test_a_call_without_exactly_one_user_is_never_sent(new_client, whose):
    memory = new_client(NOWHERE, retries=0)
    for method, *arguments in (
        ("add", "Hi."),
        ("search", "hi"),
        ("context", "hi"),
        ("get_all",),
        ("delete_all",),
    ):
        with pytest.raises(ValueError, match="user_id"):
            getattr(memory, method)(*arguments, **whose)


@pytest.mark.parametrize("user_id", [None, ""])
def test_no_operation_takes_a_blank_user_for_none(new_client, user_id):
    memory = new_client(NOWHERE, retries=0)
    with pytest.raises(ValueError, match="user_id"):
        memory.search(query="hi", user_id=user_id)
    with pytest.raises(ValueError, match="user_id"):
        memory.store(content="Private.", user_id=user_id)
    with pytest.raises(ValueError, match="user_id"):
        memory.bulk_store(memories=[{"content": "Private.", "user_id": user_id}])


@pytest.mark.parametrize(
    "narrowing",
    [
        {"run_id": None},
        {"agent_id": ""},
        {"namespace": None},
        {"session_id": "r"},
        {"filters": {"run_id": None}},
        {"filters": {"run_id": "*"}},
        {"filters": {"team": "web"}},
    ],
    ids=str,
)
def test_a_narrowing_that_is_not_understood_erases_nothing(new_client, narrowing):
    with pytest.raises((ValueError, TypeError), match="run_id|agent_id|namespace|session_id"):
        new_client(NOWHERE, retries=0).delete_all(user_id=ANA, **narrowing)


def test_runs_and_agents_divide_a_user(memory):
    memory.add("I like tea.", user_id=ANA, run_id="one", agent_id="sales")
    memory.add("I like jazz.", user_id=ANA, run_id="two", agent_id="sales")
    memory.add("I like chess.", user_id=ANA, namespace="games")
    memory.add("I like rain.", user_id=BO, run_id="one")
    [hit] = memory.search("like", user_id=ANA, run_id="one")["results"]
    assert (hit["memory"], hit["run_id"], hit["agent_id"]) == ("I like tea.", "one", "sales")
    assert texts(memory.get_all(user_id=ANA, agent_id="sales")) == ["I like jazz.", "I like tea."]
    assert "jazz" not in memory.context("like", user_id=ANA, run_id="one")

    # The principal's name is the `agent_id` that the daemon gives every memory.
    assert texts(memory.get_all(user_id=ANA, agent_id="shop")) == []
    assert memory.delete_all(user_id=ANA, agent_id="shop")["deleted"] == 0
    assert memory.delete_all(user_id=ANA, run_id="one", agent_id="sales")["deleted"] == 2
    assert memory.delete_all(user_id=ANA, namespace="games")["deleted"] == 2
    assert texts(memory.get_all(user_id=ANA)) == ["I like jazz."]
    assert "tea" not in json.dumps(memory.call(ops.user_export(user_id=ANA))["memories"])
    assert texts(memory.get_all(user_id=BO)) == ["I like rain."]


def test_metadata_is_the_callers_own(memory):
    own = {"scope": "billing", "agent_id": 7, "role": "owner", "family": "Silva", "plan": {"seats": 3}}
    memory.add("I like tea.", user_id=ANA, metadata=own)
    memory.add("I like jazz.", user_id=ANA, metadata={"plan": {"seats": 1}})
    for filters in {"scope": "billing"}, {"plan.seats": {"gt": 2}}, {"AND": [{"family": "Silva"}]}:
        for answer in (
            memory.search("like", user_id=ANA, filters=filters),
            memory.get_all(user_id=ANA, filters=filters),
        ):
            assert [(row["memory"], row["metadata"]) for row in answer["results"]] == [("I like tea.", own)]
    with pytest.raises(ValueError, match="another agent_id"):
        memory.add("Hi.", user_id=ANA, agent_id="sales", metadata=own)


def test_without_inference_the_turns_are_the_results(memory):
    memory.add("I like tea.", user_id=ANA)
    said = [{"role": "user", "content": "I live in\x07 Lisbon."}, {"role": "assistant", "content": "Good."}]
    added = memory.add(said, user_id=ANA, infer=False, timestamp=1_700_000_000)
    assert [row["id"] for row in added["results"]] == added["turns"]
    assert "\x07" not in texts(added)[0] and texts(added)[1] == "Good."
    [turn] = memory.search("Lisbon", user_id=ANA, limit=1)["results"]
    assert (turn["id"], turn["kind"], turn["role"]) == (added["turns"][0], "turn", "user")
    assert turn["created_at"].startswith("2023-11-14T22:13:20")


def test_a_statement_comes_once_however_often_it_was_made(memory):
    events = [memory.add("I like tea.", user_id=ANA)["results"][0]["event"] for _ in range(3)]
    assert events == ["ADD", "NONE", "NONE"]
    assert texts(memory.get_all(user_id=ANA)) == texts(memory.search("tea", user_id=ANA)) == ["I like tea."]


def test_an_add_that_is_repeated_with_its_key_is_done_once(memory):
    first, second = (memory.add("I like tea.", user_id=ANA, idempotency_key="once") for _ in range(2))
    assert first == second and first["results"][0]["event"] == "ADD"


def test_a_superseded_fact_is_not_given_as_current(memory):
    old = [
        memory.add(text, user_id=ANA)["results"][0]["id"]
        for text in ("I live in Lisbon.", "I work at Acme. Is the shop open today?")
    ]
    memory.store(user_id=ANA, content="Ana has retired to Oslo.", supersedes=old)
    for answer in memory.get_all(user_id=ANA), memory.search("live Lisbon work Acme", user_id=ANA):
        assert {row["memory"]: row.get("outdated") for row in answer["results"]} == {
            "Ana has retired to Oslo.": None,
            "I work at Acme. Is the shop open today?": True,
        }


def test_limits_count_results_and_go_beyond_a_page(memory):
    said = [{"role": "user", "content": f"I own a bicycle named Racer{n}."} for n in range(130)]
    memory.add(said, user_id=ANA, infer=False)
    assert sorted(texts(memory.get_all(user_id=ANA))) == sorted(turn["content"] for turn in said)
    assert len(texts(memory.get_all(user_id=ANA, limit=110))) == 110
    for options, count in ({}, 10), ({"limit": 3}, 3), ({"top_k": 120}, 120), ({"top_k": 1000}, 130):
        assert len(set(texts(memory.search("bicycle", user_id=ANA, **options)))) == count
    for options in {"limit": 0}, {"limit": 1, "top_k": 2}:
        with pytest.raises(ValueError, match="top_k"):
            memory.get_all(user_id=ANA, **options)


def test_a_search_has_the_shared_memories_and_a_threshold(memory):
    memory.store(content="Returns of tea are free.")
    memory.add("I like tea.", user_id=ANA)
    assert {row["user_id"] for row in memory.search("tea", user_id=ANA)["results"]} == {ANA, None}
    assert texts(memory.search("tea", user_id=ANA, user_only=True)) == ["I like tea."]
    assert texts(memory.search("tea at the harbour office", user_id=ANA, threshold=0.999)) == []
    assert texts(memory.get_all(user_id=ANA)) == ["I like tea."]
    # With no user it is the operation of that name, which sees no user's memories.
    assert [row["content"] for row in memory.search(query="tea")["results"]] == ["Returns of tea are free."]


def test_the_prompt_reaches_the_daemons_llm_and_its_failure_is_told(tmp_path, tls, new_client):
    with (
        scripted_model() as model,
        serve(tmp_path, tls, LLM_BASE_URL=model.url, LLM_MODEL="scripted") as site,
    ):
        memory = new_client(site.url, site.issue_key("shop"), ca_cert=tls.authority)
        added = memory.add("I like tea.", user_id=ANA, prompt="Keep only drinks.")
        assert "Keep only drinks." in model.heard()
        # "Noted." is not the JSON that the daemon asked for.
        assert added["llm_error"] and added["turns"]
