"""An invented team's store, with something on every page."""

import random
from datetime import UTC, datetime, timedelta

QUEUE = """We run background jobs from a **Postgres table**, claimed with `SKIP LOCKED`.

## Why not Redis

Redis lost queued jobs in the March failover, and a job could not commit with the order that caused it.

| Option | Survives failover | Jobs a second |
|---|---|---|
| Postgres | yes | 4,000 |
| Redis | no | 30,000 |

## What follows

- Workers poll every 200 ms, and wake on `NOTIFY`
- A job is retried five times, as in [[Retries use exponential backoff]]

```sql
SELECT id FROM jobs WHERE due < now() FOR UPDATE SKIP LOCKED LIMIT 10;
```"""

# Namespace, kind, title and text.
NOTES = """\
shop/platform|event|March failover lost 212 jobs|The Redis replica was promoted with a stale queue, and 212 order emails were never sent.
shop/platform|decision|Retries use exponential backoff|A failed job is retried five times with jitter, and then goes to the dead letter queue.
shop/platform|concept|Outbox pattern|Events are written in the same transaction as the change, and a relay publishes them.
shop/platform|observation|Deploys happen on Tuesdays|We deploy to production on Tuesday mornings after the smoke tests pass.
shop/platform|observation|Deploy day|We deploy to production on Tuesday mornings after all smoke tests pass.
shop/platform|observation|Pool size|The checkout service keeps 20 database connections in its pool for each replica.
shop/platform|observation|Checkout pool|The checkout service keeps 50 database connections in its pool for each replica.
shop/platform|observation|Caching|Maybe cache some stuff later.
shop/payments|decision|Amounts are integer cents|Money is an integer count of the smallest unit, with its currency beside it. Never a float.
shop/payments|observation|Refund webhooks arrive twice|The provider retries a webhook after 10 seconds, so the handler is idempotent by event id.
shop/payments|decision|Tax is rounded per line|Tax is rounded on each invoice line, which is what the accounting export expects.
shop/payments|plan|Move invoices to the job queue|Invoice rendering leaves the request path and becomes a background job.
shop/payments|event|Double charge on 3 May|A timeout made the client retry a capture that had succeeded.
shop/web|decision|Forms work without JavaScript|Checkout is plain HTML first, and scripts only enhance it.
shop/web|observation|Safari drops third-party cookies|The payment frame cannot rely on cookies, so it passes a signed token.
shop/web|concept|Image budget|A product page may load 400 KB of images before the first interaction.
shop/web|observation|Search ignores accents|Queries and product names are folded, so that creme finds crème.
research|claim|Free shipping lifts orders by 9%|In the April test, a threshold of 40 euros raised completed orders.
research|observation|Most baskets are abandoned at the address form|Autofill fails on the split street and number fields."""
LINKS = """0 derived_from 1, 0 depends_on 2, 3 related_to 0, 12 depends_on 0, 2 related_to 10, 10 derived_from 13,
11 depends_on 9, 12 related_to 11, 13 related_to 2, 15 related_to 14, 15 related_to 10, 16 related_to 14,
19 advances 14, 18 related_to 19, 6 related_to 0, 7 contradicts 6, 4 related_to 1, 17 related_to 16, 3 derived_from 1"""
PROMPT = "Order emails are lost on failover. Move the job queue from Redis to Postgres."
CHAT = [
    ("user", "Should invoice numbers come from a Postgres sequence?"),
    (
        "assistant",
        "A sequence leaves **gaps** when a transaction rolls back, and the tax office forbids gaps.",
    ),
    (
        "user",
        "We decided to use a counter row per year instead of a sequence, because invoices must have no gaps.",
    ),
]


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).isoformat()


class Team:
    """`mark` is added to every free text."""

    def __init__(self, operator, llm, mark=""):
        self.mark, self.operator = mark, operator
        self.ana = operator.invite("ana", "admin", name=f"laptop{mark[:100]}")
        self.bo, self.cy = operator.invite("bo", name="desktop"), operator.invite("cy", "reader")
        operator.post("/projects", name="shop", members=["ana", "bo", "cy"])
        self.agents = [self.ana.through("claude-code"), self.bo.through("codex"), self.ana.through("cursor")]
        self._history()
        self._past(llm)
        self._plan()
        self._notes()
        self.ana.hold_writes("shop/payments")
        self.bo.edit(
            self.notes[9], content=f"Money is a decimal with two places, with its currency beside it.{mark}"
        )

    def _history(self):
        """Only an import can date a memory in the past."""
        chance = random.Random(7)
        for day in range(1, 30):
            rows = [
                {
                    "key": f"{day}.{number}",
                    "title": f"Nightly run {day}.{number}",
                    "content": "Passed: " + " ".join(f"{chance.getrandbits(32):x}" for _ in range(5)),
                    "created_at": ago(days=day),
                }
                for number in range(chance.randint(1, 3) + (29 - day) // 4 * (day % 7 > 1))
            ]
            self.agents[day % 3].post("/import/keyed", project="shop", rows=rows)

    def _notes(self):
        mark, writer = self.mark, self.agents[0]
        place = {
            "namespace": "shop/platform",
            "kind": "decision",
            "tier": "long",
            "tags": ["queue", f"postgres{mark[:100]}"],
        }
        about = {"metadata": {f"ticket{mark}": f"SHOP-412{mark}"}}
        self.queue = writer.store(
            f"Jobs are queued in Postgres{mark}", "We run background jobs from Redis.", **place, **about
        )
        self.notes = [self.queue]
        for number, line in enumerate(NOTES.splitlines()):
            namespace, kind, title, text = line.split("|")
            scope = {"scope": "collective"} if namespace == "research" else {}
            agent = self.agents[number % 3]
            self.notes.append(agent.store(title + mark, text + mark, namespace=namespace, kind=kind, **scope))
        writer.edit(
            self.queue, content=QUEUE.replace("five times", "three times").replace("200 ms", "second")
        )
        writer.edit(self.queue, content=QUEUE + "\n\n" + mark, priority=8)
        for source, relation, target in map(str.split, LINKS.split(",")):
            ends = {"source_id": self.notes[int(source)], "target_id": self.notes[int(target)]}
            self.ana.post("/links", relation=relation, **ends)

    def _past(self, llm):
        mark, bo = self.mark, self.bo
        commands = [
            "rg redis src/",
            "cat src/jobs/queue.rs",
            "cargo test jobs",
            "sqlx migrate add jobs",
            "cargo test jobs",
            "git diff",
        ]
        steps = [
            {"kind": "user-prompt", "text": PROMPT + mark},
            *(
                {
                    "kind": "post-tool-use",
                    "text": f"ok{mark}",
                    "tool": {"name": "Bash", "input": command + mark, "failed": number == 2},
                }
                for number, command in enumerate(commands)
            ),
            {
                "kind": "stop",
                "text": f"The queue is a table now. The Redis client is still to be removed.{mark}",
            },
            {"kind": "session-end"},
        ]
        steps = [
            step | {"key": str(number), "at": ago(minutes=40 - 3 * number)}
            for number, step in enumerate(steps)
        ]
        bo.post(
            "/sessions/observations",
            project="shop",
            agent="claude-code",
            session_id="s-1",
            observations=steps,
            shared=True,
        )
        page = {"path": "gotchas/failover.md", "title": f"Failover{mark}"}
        bo.send(
            "PUT",
            "/page",
            project="shop",
            body=f"Redis may lose jobs on failover. Restart the workers.{mark}",
            **page,
        )
        lesson = {
            "body": f"Redis loses jobs on failover. Queue them in Postgres instead.{mark}",
            "confidence": 0.9,
        }
        reasons = {
            "rationale": f"The session replaced the workaround.{mark}",
            "evidence": ["Order emails are lost on failover"],
        }
        llm.reply = {"proposals": [page | lesson | reasons]}
        assert bo.post("/proposals", project="shop", session_id="s-1")["proposals"]
        bo.post(
            "/handoffs",
            project="shop",
            shared=True,
            summary=f"The job queue is in Postgres, and its tests pass.{mark}",
            next_steps=[f"Remove the Redis client{mark}", "Load-test at 2,000 jobs a second"],
            open_questions=["Do we keep finished jobs for a week, or a month?"],
            files_touched=["src/jobs/queue.rs", "migrations/0042_jobs.sql"],
        )
        chat = {"conversation_id": "c-1", "conversation": f"Invoice numbering{mark}"}
        turns = [{"role": role, "text": text + mark} for role, text in CHAT]
        bo.post("/notes/extract", project="shop", source="cursor", turns=turns, no_llm=True, **chat)
        rows = [
            {
                "key": f"c-1/{number}",
                "kind": "conversation",
                "title": f"Invoice numbering, turn {number}",
                "content": turn["text"],
                "metadata": chat
                | {"family": "_chat", "mined_from": "cursor", "role": turn["role"], "turn": number},
            }
            for number, turn in enumerate(turns, 1)
        ]
        bo.post("/import/keyed", project="shop", rows=rows)

    def _plan(self):
        def add(title, *requires, **more):
            fields = {"namespace": "shop", "kind": "task", "payload": {"note": self.mark or "See SHOP-412"}}
            return self.bo.post("/actions", title=title + self.mark, requires=requires, **fields, **more)[
                "id"
            ]

        table = add("Create the jobs table")
        workers, emails = add("Port the workers", table), add("Port order emails", table)
        gate = self.ana.post("/checkpoints", namespace="shop", title=f"Load test signed off{self.mark}")["id"]
        add("Remove Redis", add("Switch production", workers, emails, gated_by=[gate]))
        for action, states in {table: ["in_progress", "done"], workers: ["in_progress"]}.items():
            fence = self.bo.post("/actions/claim", id=action)["lease"]["fence"]
            for state in states:
                self.bo.post(f"/actions/{action}/transition", to=state, fence=fence)

    def pages(self):
        """The address of each, and a text that it shows."""
        memory = f"/memories/{self.queue}"
        return {
            "overview": ("/", "Recent activity"),
            "list": ("/memories", "Last changed first"),
            "search": ("/memories?query=why+not+redis+for+jobs", "Jobs are queued in Postgres"),
            "memory": (memory, "Why not Redis"),
            "editor": (f"{memory}/edit", "Why not Redis"),
            "history": (f"{memory}/history", "Version 3"),
            "graph": ("/graph", "18 memories and 19 links"),
            "graph-centred": (f"/graph?id={self.queue}", "derived from"),
            "handoffs": ("/sessions", "Remove the Redis client"),
            "sessions": ("/sessions?tab=sessions", "Order emails are lost"),
            "session": ("/sessions/s-1?project=shop", "cargo test jobs"),
            "conversations": ("/sessions?tab=conversations", "Invoice numbering"),
            "conversation": ("/conversations/c-1?project=shop", "the tax office forbids gaps"),
            "duplicates": ("/quality", "Deploys happen on Tuesdays"),
            "contradictions": ("/quality?tab=contradictions", "Checkout pool"),
            "approvals": ("/review", "bo asks to update"),
            "proposals": ("/review?tab=proposals", "The session replaced the workaround"),
            "actions": ("/actions", "Switch production"),
            "keys": ("/keys", "laptop"),
            "quotas": ("/quotas", "The whole tenant"),
            "audit": ("/audit", "Verify the chain"),
            "export": ("/export", "Obsidian vault"),
        }
