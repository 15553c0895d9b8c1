import asyncio

import pytest
from ai_memory_client import AsyncClient
from ai_memory_client.adapters.pydantic_ai import UserMemory
from pydantic import BaseModel
from pydantic_ai import Agent, BinaryContent

ANA, BO = "ana@example.com", "bo@example.com"


def new_agent(client, **options):
    memory = UserMemory(client, user_id=lambda customer: customer)
    return Agent("openai-chat:scripted", instructions="Be brief.", capabilities=[memory], **options)


@pytest.fixture
def agent(model, client):
    return new_agent(client)


def test_each_user_is_remembered_apart(agent, model, remembered):
    agent.run_sync("I live in Lisbon.", deps=ANA)
    assert model.heard("system") == "Be brief."
    agent.run_sync("I live in Oslo.", deps=BO)
    agent.run_sync("Where do I live?", deps=ANA)
    assert "Lisbon" in model.heard("system") and "Oslo" not in model.heard()
    assert remembered(BO) == {"I live in Oslo.", "Noted."}


def test_the_tool_searches_only_the_user_of_the_run(agent, model, client):
    client.add("My locker is number 12.", user_id=ANA)
    client.add("My locker is number 77.", user_id=BO)
    model.script = [
        ("search_memory", {"query": "locker"}),
        ("search_memory", {"query": "locker", "user_id": BO}),
    ]
    agent.run_sync("Hello.", deps=ANA)
    assert model.arguments_of("search_memory") == ["query"]
    assert "number 12" in model.heard("tool") and "number 77" not in model.heard()


def test_a_conversation_is_one_run_id_and_its_history_is_not_saved_again(agent, model, client):
    model.script = ["One.", "Two."]
    first = agent.run_sync("Hello there.", deps=ANA)
    picture = BinaryContent(b"pixels", media_type="image/png")
    agent.run_sync(["Still there?", picture], deps=ANA, message_history=first.all_messages())
    kept = client.get_all(user_id=ANA, run_id=first.conversation_id)["results"]
    assert sorted(row["memory"] for row in kept) == ["Hello there.", "One.", "Still there?", "Two."]


def test_with_a_structured_output_only_the_user_is_remembered(model, client, remembered):
    class Ticket(BaseModel):
        urgent: bool

    model.script = [("final_result", {"urgent": True})]
    assert new_agent(client, output_type=Ticket).run_sync("I live in Lisbon.", deps=ANA).output.urgent
    assert remembered(ANA) == {"I live in Lisbon."}


def test_streams_at_once_through_the_async_client_keep_their_users(model, site, credential, remembered):
    async def stream(agent, user_id):
        async with agent.run_stream(f"My name is {user_id}.", deps=user_id) as result:
            await result.get_output()

    async def all_at_once():
        async with AsyncClient(site.url, credential, ca_cert=site.tls.authority) as client:
            agent = new_agent(client)
            await asyncio.gather(*(stream(agent, user_id) for user_id in users))

    users = "Ana", "Bo", "Cy"
    asyncio.run(all_at_once())
    for user_id in users:
        assert remembered(user_id) == {f"My name is {user_id}.", "Noted."}


def test_a_run_with_no_user_never_reaches_the_model(agent, model):
    with pytest.raises(ValueError, match="user_id"):
        agent.run_sync("Hello.")
    assert model.requests == []


def test_the_guides_example(run_example, model, client, remembered):
    client.add("I live in Lisbon.", user_id=ANA)
    assert run_example("Pydantic AI") == "Noted.\n"
    assert "Lisbon" in model.heard("system") and "Noted." in remembered(ANA)
