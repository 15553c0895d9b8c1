"""A new tenant with what an operation's example speaks of, so that its cases get further than a 404."""

import re
import uuid
from urllib.parse import quote

import requests

# The ids in the document's examples.
MEMORY, OTHER_MEMORY = "0b7e5c1a-52d4-4c6e-9a31-7f2d8c4b6e10", "7c1d9e42-08b3-4f5a-b6d7-2e9a1c3f5b80"
WORK, OTHER_WORK = "3f8a1d6c-92b4-4e07-a5d3-6c1b7e90f248", "8c2e5b90-1d7f-4a36-9e48-b0f3a6d1c527"
REQUEST = "4ec5b047-ed52-4ea2-8498-8b73ab8a6e8e"
THREAD = "5d2c8e71-4b9a-8f30-9c16-a7e3b0d4f852"
WEBHOOK = "9b2f6c1e-7a35-4d80-b1c4-5e8d0a3f7c62"
KEY, TENANT = "5f1c9a7e3b2d4086", "acme"

# For the operations whose names match: another's example to send first, changes to it, and the id that it makes.
STEPS = [
    (".", "store", {"scope": "collective", "tier": "mid"}, MEMORY),
    (".", "store", {"scope": "collective", "title": "Invoices are in integer cents"}, OTHER_MEMORY),
    ("link|kg_|paths|^verify|neighbourhood|inspect|export|^get$", "link", {}, None),
    ("history|undo_edit", "update", {}, None),
    ("^archive_", "archive", {}, None),
    ("agent|key|principal|grant|revoke|project_|reown|notify|share|quota", "api_key_create", {}, KEY),
    ("reown|notify|share", "api_key_create", {"principal": "ana"}, None),
    ("revoke_key|key_lineage", "bind_key", {}, None),
    ("grant_(list|remove)", "grant_add", {}, None),
    ("project_(list|update|delete)", "project_create", {}, None),
    ("entity_get", "entity_register", {}, None),
    ("namespace_(get|clear)", "namespace_set_standard", {}, None),
    ("pending|approval", "namespace_set_standard", {"governance": {"write": "approve"}}, None),
    ("pending|approval", "store", {"title": "Held", "agent_id": "ana"}, REQUEST),
    ("subscriptions?_|subscriptions|unsubscribe", "subscribe", {}, WEBHOOK),
    ("^action_|^lease_", "action_create", {}, WORK),
    ("^action_", "action_create", {}, OTHER_WORK),
    ("action_(edges|graph)", "action_add_edge", {}, None),
    ("lease_(get|renew|release)", "lease_acquire", {}, None),
    ("^checkpoint_", "checkpoint_create", {"condition": {}}, WORK),
    ("^signal_", "signal_send", {"to_agent": None, "correlation_id": "release-7"}, WORK),
    ("^routine_", "routine_create", {}, WORK),
    ("routine_(run|status)", "routine_freeze", {}, None),
    ("routine_status", "routine_run", {}, WORK),
    ("reflection|dependents", "reflect", {}, MEMORY),
    ("skill_(list|get|comp|export|resource)", "skill_register", {}, MEMORY),
    ("deref", "offload", {}, None),
    ("^replay", "transcript_store", {}, None),
    ("session|briefing|^status|activity|auto_improve", "observe", {}, None),
    ("session_get", "observe", {"observations": [{"key": "2", "kind": "session-end"}]}, None),
    ("page$|feedback|recent|lint|sweep|^query|briefing|mirror", "write_page", {}, None),
    ("^handoff_|briefing", "handoff_begin", {}, THREAD),
    ("^workstream_", "workstream_open", {}, THREAD),
    ("workstream_ledger", "workstream_append", {}, None),
    ("^note_", "note_remember", {}, None),
    ("note_confirm", "note_remember", {"title": "Refunds are in integer cents"}, THREAD),
    ("document_(list|get|delete)", "document_store", {}, MEMORY),
]


class Scene:
    def __init__(self, daemon, token, schema, confine):
        self.schema, self.confine, self.url = schema, confine, daemon.url
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.headers["x-api-key"] = token
        self.ids = {TENANT: f"t{uuid.uuid4().hex}"}
        self.send(self.example("tenant_create"))
        self.session.params = {"tenant": self.ids[TENANT]}

    def furnish(self, name):
        if name == "tenant_create":
            self.ids[TENANT] += "-next"
        for pattern, step, changes, made in STEPS:
            if re.search(pattern, name):
                answer = self.send(self.example(step, **changes))
                assert answer.status_code < 300, f"{step}: {answer.text}"
                if made:
                    body = answer.json()
                    self.ids[made] = body.get("pending_id") or body.get("run", body)["id"]

    def example(self, name, **changes):
        operation = self.schema.find_operation_by_id(name)
        definition = operation.definition.raw
        given = {"path": {}, "query": {}}
        for parameter in definition["parameters"]:
            if "example" in parameter:
                given[parameter["in"]][parameter["name"]] = parameter["example"]
        path = {field: quote(value, safe="") for field, value in given["path"].items()}
        case = operation.Case(path_parameters=path, query=given["query"])
        if "requestBody" in definition:
            case.media_type = "application/json"
            case.body = definition["requestBody"]["content"][case.media_type]["example"] | changes
        return case

    def aim(self, value):
        """The value, with this scene's ids in place of the examples'."""
        match value:
            case dict():
                return {key: self.aim(item) for key, item in value.items()}
            case list():
                return [self.aim(item) for item in value]
            case str():
                return self.ids.get(value, value)
        return value

    def send(self, case):
        """Sends a case, and fails unless the answer passes the checks."""
        aimed = case.operation.Case(
            path_parameters=self.aim(case.path_parameters),
            query=self.confine(self.aim(case.query)),
            body=self.confine(self.aim(case.body)),
            headers=case.headers,
            media_type=case.media_type,
        )
        request = aimed.as_transport_kwargs(self.url)
        with self.session.request(**request, stream=True, timeout=60, allow_redirects=False) as answer:
            # Such a stream has no end, so only its head is checked.
            if (kind := answer.headers.get("content-type")) == "text/event-stream":
                assert kind in case.operation.definition.raw["responses"][str(answer.status_code)]["content"]
            else:
                aimed.validate_response(answer)
        return answer
