import copy

import pytest
from ai_memory_client.adapters.crewai import UserMemory
from crewai import LLM, Agent, Crew, Task

ANA, BO = "ana@example.com", "bo@example.com"


@pytest.fixture
def new_crew(model, client):
    def new_crew(user_id, **options):
        llm = LLM(model="openai/gpt-4o", base_url=model.url)
        agent = Agent(role="Support", goal="Help", backstory="Brief.", llm=llm)
        task = Task(description="Answer: {message}", expected_output="A reply", agent=agent)
        return Crew(agents=[agent], tasks=[task], memory=UserMemory(client, user_id=user_id, **options))

    return new_crew


def test_each_user_is_remembered_apart_with_no_further_model_call(new_crew, model):
    new_crew(ANA).kickoff({"message": "My parcel should go to Lisbon."})
    new_crew(BO).kickoff({"message": "My parcel should go to Oslo."})
    new_crew(ANA).kickoff({"message": "Where does my parcel go?"})
    assert "Lisbon" in model.heard() and "Oslo" not in model.heard()
    assert len(model.requests) == 3


def test_crewais_tools_reach_only_the_crews_user(new_crew, model, client, remembered):
    client.add("My locker is number 12.", user_id=ANA)
    client.add("My locker is number 77.", user_id=BO)
    model.script = [
        ("search_memory", {"queries": ["locker"], "user_id": BO}),
        ("save_to_memory", {"contents": ["Wants a larger one."]}),
    ]
    new_crew(ANA).kickoff({"message": "Hello."})
    assert model.arguments_of("search_memory") == ["queries"]
    assert "number 12" in model.heard("tool") and "number 77" not in model.heard()
    assert "Wants a larger one." in remembered(ANA)
    assert remembered(BO) == {"My locker is number 77."}


def test_copies_of_a_crew_or_its_memory_keep_the_user(new_crew, model):
    crew = new_crew(ANA)
    crew.kickoff_for_each([{"message": "My parcel should go to Lisbon."}, {"message": "Where is my parcel?"}])
    assert "Lisbon" in model.heard()
    assert "Lisbon" in copy.deepcopy(crew.memory).recall("parcel Lisbon")[0].record.content


def test_a_read_only_crew_saves_nothing(new_crew, model, client, remembered):
    client.add("My parcel should go to Lisbon.", user_id=ANA)
    new_crew(ANA, read_only=True).kickoff({"message": "Where does my parcel go?"})
    assert "Lisbon" in model.heard()
    assert remembered(ANA) == {"My parcel should go to Lisbon."}


def test_a_reset_erases_only_the_crews_user(new_crew, client, remembered):
    for user_id in ANA, BO:
        client.add("I like tea.", user_id=user_id)
    new_crew(ANA).reset_memories("memory")
    assert (remembered(ANA), remembered(BO)) == (set(), {"I like tea."})


def test_what_it_cannot_honour_is_refused(client, remembered):
    with pytest.raises(ValueError, match="user_id"):
        UserMemory(client, user_id="")
    memory = UserMemory(client, user_id=ANA)
    with pytest.raises(ValueError, match="private"):
        memory.remember("Between us.", private=True)
    with pytest.raises(ValueError, match="scope"):
        memory.scope("/billing").recall("invoice")
    with pytest.raises(AttributeError, match="use its ai-memory Client"):
        memory.forget()
    assert remembered(ANA) == set()


def test_the_guides_example(run_example, model, client):
    client.add("I live in Lisbon.", user_id=ANA)
    assert run_example("CrewAI").endswith("Noted.\n")
    assert "Lisbon" in model.heard()
