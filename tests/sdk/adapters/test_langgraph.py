import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from ai_memory_client.adapters.langgraph import UserStore
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_openai import ChatOpenAI
from langgraph.runtime import get_runtime
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

ANA, BO = "ana@example.com", "bo@example.com"
ITEMS = [
    (("notes",), "a", {"text": "Likes green tea", "stars": 5, "by": {"team": "web"}, "tags": ["x", "y"]}),
    (("notes",), "b.c", {"text": "Has a cat", "stars": 3, "by": {"team": "ops"}, "tags": ["x"]}),
    (("notes", "b"), "c", {"text": "Has a cat", "stars": 4.5, "scope": "org", "agent_id": "x", "gone": None}),
    (("notes-old", "notes"), "", {"stars": 1, "text": 'Łódź\x07\n"100%"'}),
    (("notes",), "A", {"stars": 2}),
    (("notes",), "a\x7f", {"stars": 2}),
    (("a/b c", "b", "notes"), "k" * 600, {"stars": 0}),
]


@pytest.fixture
def store(client):
    return UserStore(client, user_id=ANA)


@tool
def save(folder: str, text: str, runtime: ToolRuntime[dict | None]) -> str:
    """Saves a note."""
    runtime.store.put((folder,), "note", {"text": text})
    return "Saved."


@tool
def look(folder: str, query: str, runtime: ToolRuntime[dict | None]) -> str:
    """Finds notes."""
    return str([item.value for item in runtime.store.search((folder,), query=query)])


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
@pytest.mark.parametrize("source", ["config", "context"])
def test_the_run_decides_the_user_whatever_namespace_the_model_names(client, model, how, source):
    options = {"user_id": lambda: get_runtime().context["customer"]} if source == "context" else {}
    agent = create_agent(ChatOpenAI(model="scripted"), [save, look], store=UserStore(client, **options))

    def chat(user_id, *script):
        model.script = list(script)
        given = {"config": {"configurable": {"user_id": user_id}}, "context": {"customer": user_id}}
        result = getattr(agent, how)({"messages": "Hello."}, **{source: given[source]})
        if how == "ainvoke":
            asyncio.run(result)
        return model.heard("tool")

    chat(ANA, ("save", {"folder": "ana", "text": "Lives in Lisbon"}))
    assert chat(BO, ("look", {"folder": "ana", "query": "lives"})) == "[]"
    chat(BO, ("save", {"folder": "ana", "text": "Lives in Oslo"}))
    assert chat(ANA, ("look", {"folder": "ana", "query": "lives"})) == "[{'text': 'Lives in Lisbon'}]"
    with pytest.raises(ValueError, match="user_id"):
        chat(None, ("look", {"folder": "ana", "query": "lives"}))


def test_outside_a_run_the_user_must_be_given(client):
    with pytest.raises(ValueError, match="give UserStore a user_id"):
        UserStore(client).search(())


def test_it_answers_as_langgraphs_own_store_does(store):
    reference = InMemoryStore()
    for item in ITEMS:
        store.put(*item)
        reference.put(*item)

    def found(store, prefix, filter):
        return {(item.namespace, item.key): item.value for item in store.search(prefix, filter=filter)}

    for namespace, key, value in ITEMS:
        assert store.get(namespace, key).value == value
    assert store.get(("notes",), "c") is None
    for prefix in (), ("notes",), ("note",), ("b",), ("notes", "b"), ("a/b c",):
        assert found(store, prefix, None) == found(reference, prefix, None), prefix
    for filter in (
        {"stars": 3},
        {"stars": {"$gt": 3, "$lte": 4.5}},
        {"text": {"$ne": "Has a cat"}},
        {"text": "Has a cat", "stars": {"$lt": 4}},
        {"by": {"team": "web"}},
        {"tags": ["x"]},
        {"scope": None},
        {"gone": None},
    ):
        assert found(store, (), filter) == found(reference, (), filter), filter
    for options in (
        {},
        {"prefix": ("notes",)},
        {"prefix": ("*", "b")},
        {"suffix": ("notes",)},
        {"max_depth": 1},
        {"limit": 2, "offset": 1},
    ):
        assert store.list_namespaces(**options) == reference.list_namespaces(**options), options


def test_a_put_replaces_and_a_delete_removes(store):
    store.put(("notes",), "a", {"text": "Tea", "old": True})
    first = store.get(("notes",), "a")
    store.put(("notes",), "a", {"text": "Coffee"})
    [item] = store.search(("notes",))
    assert item.value == {"text": "Coffee"}
    assert item.created_at == first.created_at < item.updated_at
    assert store.batch([PutOp(("notes",), "a", None), GetOp(("notes",), "a")])[1].value == item.value
    store.delete(("notes",), "a")
    assert store.get(("notes",), "a") is None
    with pytest.raises(InvalidNamespaceError):
        store.batch([PutOp(("a.b",), "c", {})])


def test_racing_puts_leave_one_item(store):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: store.put(("notes",), "a", {"n": n}), range(8)))
    assert len(store.search(())) == 1


def test_a_query_finds_what_was_indexed(store):
    store.put(("notes",), "whole", {"text": "Likes green tea"})
    store.put(("notes",), "field", {"text": "Drinks tea daily", "aside": "Has a parrot"}, index=["text"])
    store.put(("notes",), "none", {"text": "Spilt the tea"}, index=False)
    store.put(("other",), "elsewhere", {"text": "Sells tea"})
    hits = store.search(("notes",), query="green tea")
    assert [hit.key for hit in hits] == ["whole", "field"] and hits[0].score > hits[1].score
    assert store.search(("notes",), query="parrot") == []


def test_pages_go_beyond_the_daemons(store):
    store.batch([PutOp(("notes",), str(n), {"text": f"Invoice {n} is paid"}) for n in range(120)])
    for query in None, "invoice":
        pages = [store.search(("notes",), query=query, limit=70, offset=offset) for offset in (0, 70)]
        assert sorted(int(item.key) for page in pages for item in page) == list(range(120))


def test_items_are_the_users_memories(store, client):
    client.add("I like tea.", user_id=ANA)
    asyncio.run(store.aput(("notes",), "a", {"text": "Has a parrot"}))
    assert [item.key for item in store.search(())] == ["a"]
    assert "parrot" in client.context("parrot", user_id=ANA)
    client.delete_all(user_id=ANA)
    assert asyncio.run(store.asearch(())) == []


def test_the_guides_example(run_example, model, store):
    model.script = [("remember", {"topic": "home", "fact": "Lives in Lisbon"})]
    assert run_example("LangGraph") == "Noted.\n"
    assert store.get(("facts",), "home").value == {"fact": "Lives in Lisbon"}
