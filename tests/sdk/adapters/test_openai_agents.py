import asyncio
from dataclasses import replace

import pytest
from ai_memory_client import AsyncClient
from ai_memory_client.adapters.openai_agents import UserMemory
from openai import AsyncOpenAI

from agents import (
    Agent,
    GuardrailFunctionOutput,
    OpenAIChatCompletionsModel,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    Runner,
    SQLiteSession,
    output_guardrail,
)

ANA, BO = "ana@example.com", "bo@example.com"


@pytest.fixture
def memory(client):
    return UserMemory(client, user_id=lambda customer: customer)


@pytest.fixture
def new_agent(model, memory):
    def new_agent(name="Support", **options):
        scripted = OpenAIChatCompletionsModel("scripted", AsyncOpenAI(base_url=model.url))
        return Agent(name, instructions="Be brief.", model=scripted, tools=[memory.search_tool()], **options)

    return new_agent


def chat(agent, memory, user_id, said, base=None, **options):
    async def turn():
        result = await Runner.run(agent, said, context=user_id, run_config=memory.run_config(base), **options)
        await memory.save(result)

    asyncio.run(turn())


def test_each_user_is_remembered_apart(new_agent, memory, model, remembered):
    chat(new_agent(), memory, ANA, "I live in Lisbon.")
    assert model.heard("system") == "Be brief."
    chat(new_agent(), memory, BO, "I live in Oslo.")
    chat(new_agent(), memory, ANA, "Where do I live?")
    assert model.heard("system").startswith("Be brief.")
    assert "Lisbon" in model.heard("system") and "Oslo" not in model.heard()
    assert remembered(BO) == {"I live in Oslo.", "Noted."}


def test_the_tool_searches_only_the_user_of_the_run(new_agent, memory, model, client):
    client.add("My locker is number 12.", user_id=ANA)
    client.add("My locker is number 77.", user_id=BO)
    model.script = [
        ("search_memory", {"query": "locker"}),
        ("search_memory", {"query": "locker", "user_id": BO}),
    ]
    chat(new_agent(), memory, ANA, "Hello.")
    assert model.arguments_of("search_memory") == ["query"]
    assert "number 12" in model.heard("tool") and "number 77" not in model.heard()


def test_a_sessions_history_is_not_saved_again(new_agent, memory, model, client):
    session, model.script = SQLiteSession("chat"), ["One.", "Two."]
    chat(new_agent(), memory, ANA, "Hello there.", session=session)
    parts = [{"type": "input_text", "text": "Still there?"}]
    chat(new_agent(), memory, ANA, [{"role": "user", "content": parts}], session=session)
    kept = [row["memory"] for row in client.get_all(user_id=ANA)["results"]]
    assert sorted(kept) == ["Hello there.", "One.", "Still there?", "Two."]


def test_memory_follows_a_handoff_and_keeps_another_filter(new_agent, memory, model, client):
    client.add("I live in Lisbon.", user_id=ANA)
    model.script = [("transfer_to_billing", {})]
    base = RunConfig(
        call_model_input_filter=lambda call: replace(call.model_data, instructions=call.agent.name)
    )
    chat(new_agent(handoffs=[new_agent("Billing")]), memory, ANA, "Where do I live?", base)
    assert model.heard("system").startswith("Billing") and "Lisbon" in model.heard("system")


def test_a_reply_that_a_guardrail_stops_is_not_remembered(new_agent, memory, remembered):
    stop = output_guardrail(lambda *_: GuardrailFunctionOutput(None, tripwire_triggered=True))
    with pytest.raises(OutputGuardrailTripwireTriggered):
        chat(new_agent(output_guardrails=[stop]), memory, ANA, "I live in Lisbon.")
    assert remembered(ANA) == set()


def test_a_stream_is_remembered_through_the_async_client(new_agent, site, credential, client):
    async def stream():
        async with AsyncClient(site.url, credential, ca_cert=site.tls.authority) as awaited:
            memory = UserMemory(awaited, user_id=ANA)
            result = Runner.run_streamed(new_agent(), "I live in Lisbon.", run_config=memory.run_config())
            async for _ in result.stream_events():
                pass
            await memory.save(result, run_id="chat")

    asyncio.run(stream())
    kept = client.get_all(user_id=ANA, run_id="chat")["results"]
    assert {row["memory"] for row in kept} == {"I live in Lisbon.", "Noted."}


def test_a_run_with_no_user_never_reaches_the_model(new_agent, memory, model):
    with pytest.raises(ValueError, match="user_id"):
        chat(new_agent(), memory, None, "Hello.")
    assert model.requests == []


def test_the_guides_example(run_example, model, client, remembered):
    client.add("I live in Lisbon.", user_id=ANA)
    assert run_example("OpenAI Agents SDK") == "Noted.\n"
    assert "Lisbon" in model.heard("system") and "Noted." in remembered(ANA)
