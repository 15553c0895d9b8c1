//! Signed messages between agents, in threads.

use std::sync::Arc;

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, UnixTime, digest, members, rules};
use ai_memory_core::words;
use ai_memory_engine::app::{AnyJson, App, Call, Decree, Method, Op, With};
use ai_memory_engine::governance::hooks;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::db::{Conn, IDS_PER_QUERY, Sql};
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::coordination::{Body, Happening, Keys, Record, Sort, VERSIONS_PER_EPOCH};
use ai_memory_store::tables::sworn::SEND;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::testimony::{self, Signed, Testimony, Vouching};
use super::{ById, EXAMPLE_ID, Listing, add, check_json, empty, named, readable_namespaces, screen_of};

const MAX_REFERENCES: usize = 100;
const MAX_IN_THREAD: usize = 1000;

pub fn ops() -> Vec<Op> {
    let which = json!({ "id": EXAMPLE_ID });
    vec![
        Op::new(SEND, Access::Write, "Send a signed signal to one agent, or to a whole namespace", send)
            .route(Method::Post, "/signals")
            .authoring(Authoring::Attests)
            .tool(Family::Power)
            .command("signals send", &[])
            .says("sent {id} ({attest_level})")
            .example(json!({ "namespace": "fleet", "subject": "The suite is green", "to_agent": "ana", "body": { "commit": "4f2a" } })),
        Op::new("signal_read", Access::Read, "Read a signal, check its signature, and note that you have", read)
            .route(Method::Post, "/signals/{id}/read")
            .tool(Family::Power)
            .command("signals read", &["id"])
            .example(which.clone()),
        Op::new("signal_inbox", Access::Read, "List the signals for you or for all, newest first", inbox)
            .route(Method::Get, "/signals")
            .tool(Family::Power)
            .command("signals inbox", &[])
            .example(json!({ "namespace": "fleet" })),
        Op::new("signal_thread", Access::Read, "List the signals of one conversation, oldest first", thread)
            .route(Method::Get, "/signals/thread")
            .tool(Family::Power)
            .command("signals thread", &["correlation_id"])
            .example(json!({ "correlation_id": "release-7" })),
        Op::new("signal_ack", Access::Write, "Tell a signal's sender that you have dealt with it", acknowledge)
            .route(Method::Post, "/signals/{id}/ack")
            .tool(Family::Power)
            .command("signals ack", &["id"])
            .example(which),
    ]
}

words! {
    /// `notify` by default.
    #[derive(Default)]
    SignalType { Authorize, #[default] Notify, Request, Response, Broadcast }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
struct Content {
    /// Where it belongs.
    namespace: String,
    /// What it is about, in a line.
    subject: String,
    /// The only principal that may read it. Without one, all in the namespace may.
    to_agent: Option<String>,
    /// Any JSON.
    #[serde(default = "empty")]
    #[schema(value_type = AnyJson)]
    body: Value,
    #[serde(default)]
    signal_type: SignalType,
    /// The signal that it answers.
    in_reply_to: Option<String>,
    /// Names its thread. By default, that of the signal that it answers, or else its own id.
    correlation_id: Option<String>,
    /// Ids of memories, actions or anything else.
    #[serde(default)]
    reference_ids: Vec<String>,
}

impl Content {
    /// Says whether anything was redacted.
    fn check(&mut self, call: &Call) -> Result<bool> {
        rules::namespace("namespace", &self.namespace)?;
        rules::text("subject", &self.subject, 4096)?;
        self.to_agent.iter().try_for_each(|name| rules::identity("to_agent", name))?;
        self.correlation_id.iter().try_for_each(|id| rules::short_text("correlation_id", id))?;
        rules::at_most("reference_ids", self.reference_ids.len(), MAX_REFERENCES)?;
        self.reference_ids.iter().try_for_each(|id| rules::short_text("reference_ids", id))?;
        let mut screen = screen_of(call);
        screen.text("subject", &mut self.subject)?;
        self.correlation_id.iter_mut().try_for_each(|id| screen.text("correlation_id", id))?;
        self.reference_ids.iter_mut().try_for_each(|id| screen.text("reference_ids", id))?;
        check_json(&mut screen, "body", &mut self.body).map(|()| screen.redacted)
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Signal {
    content: Content,
    /// Which of the sender's agents.
    agent: String,
    thread: String,
    testimony: Testimony,
}

impl Body for Signal {
    const SORT: Sort = Sort::Signal;

    fn keys(&self) -> Keys {
        Keys {
            label: Some(self.content.signal_type.into()),
            parent: Some(self.thread.clone()),
            target: self.content.to_agent.clone(),
            ..Keys::default()
        }
    }
}

fn statement(Record { id, owner, created_at, body, .. }: &Record<Signal>) -> Value {
    json!({ "signal": id, "from_agent": owner, "created_at": UnixTime::from(*created_at), "thread": body.thread, "content": body.content })
}

/// One reader's. It only ever goes from read to acknowledged, so it needs no home.
#[derive(Clone, Serialize, Deserialize)]
struct Receipt {
    signal_id: String,
    sender: String,
    read_at: UnixTime,
    acknowledged_at: Option<UnixTime>,
}

impl Body for Receipt {
    const SORT: Sort = Sort::Receipt;

    fn keys(&self) -> Keys {
        let state = self.acknowledged_at.map(|_| "acknowledged");
        Keys {
            state,
            parent: Some(self.signal_id.clone()),
            target: Some(self.sender.clone()),
            ..Keys::default()
        }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Signal)]
struct SignalView {
    id: String,
    /// The principal.
    from_agent: String,
    /// Which of its agents, by its own word.
    agent: String,
    #[serde(flatten)]
    #[schema(inline)]
    content: Content,
    created_at: UnixTime,
    /// When it was stored.
    delivered_at: UnixTime,
    /// Always null, as in ai-memory 0.10.
    expires_at: Option<UnixTime>,
    /// These two are its recipient's, or for a signal to all, yours.
    read_at: Option<UnixTime>,
    acknowledged_at: Option<UnixTime>,
    /// All of them for its sender, and otherwise you.
    acknowledged_by: Vec<String>,
    #[serde(flatten)]
    signed: Signed,
    #[schema(value_type = Vec<i32>)]
    sender_pubkey: Vec<u8>,
}

async fn shown(conn: &mut Conn, caller: &Caller, signals: Vec<Record<Signal>>) -> Result<Vec<SignalView>> {
    let mut receipts = Vec::new();
    for signals in signals.chunks(IDS_PER_QUERY) {
        let query = Record::<Receipt>::select()
            .push(" AND parent IS NOT NULL AND parent")
            .within(signals.iter().map(|signal| &signal.id));
        receipts.extend(
            Record::<Receipt>::all(conn, query).await?.into_iter().filter(|receipt| receipt.is_for(caller)),
        );
    }
    let show = |Record { id, owner, created_at, body, .. }: Record<Signal>| {
        let own = || receipts.iter().filter(|receipt| receipt.body.signal_id == id);
        let receipt = own()
            .find(|receipt| receipt.owner == *body.content.to_agent.as_ref().unwrap_or(&caller.principal));
        let mut acknowledged_by: Vec<String> =
            own().filter(|it| it.body.acknowledged_at.is_some()).map(|it| it.owner.clone()).collect();
        acknowledged_by.sort();
        let (signed, sender_pubkey) = body.testimony.shown();
        SignalView {
            read_at: receipt.map(|receipt| receipt.body.read_at),
            acknowledged_at: receipt.and_then(|receipt| receipt.body.acknowledged_at),
            acknowledged_by,
            id,
            from_agent: owner,
            agent: body.agent,
            content: Content { correlation_id: Some(body.thread), ..body.content },
            created_at: created_at.into(),
            delivered_at: created_at.into(),
            expires_at: None,
            signed,
            sender_pubkey,
        }
    };
    Ok(signals.into_iter().map(show).collect())
}

#[derive(Deserialize, ToSchema)]
struct Sender {
    /// Which of your agents is sending. The sender is always you.
    from_agent: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct SignalSent {
    id: String,
    namespace: String,
    from_agent: String,
    signal_type: SignalType,
    created_at: UnixTime,
    attest_level: Vouching,
    signal: SignalView,
}

async fn send(call: Call, With(mut content, sender): With<Content, Sender>) -> Result<SignalSent> {
    let call = named(call, "from_agent", sender.from_agent.as_deref())?;
    let mut authorship = testimony::hear(&call, SEND).await?.altered(content.check(&call)?);
    call.caller.require_part_in(&content.namespace)?;
    let delta =
        hooks::before(&call.app, &call.caller, HookEvent::PreSignalSend, &["subject", "body"], || {
            json!(content)
        })
        .await?;
    if !delta.is_empty() {
        content = hooks::amendment(&members(json!(content)).into_iter().chain(delta).collect())?;
        content.check(&call).map_err(hooks::misamended)?;
        authorship.alter(true);
    }
    let sent = call.decide(Sending { app: call.app.clone(), content, authorship }).await?;
    let signal = shown(&mut call.read().await?, &call.caller, vec![sent]).await?.remove(0);
    let SignalView { id, from_agent, content, created_at, signed, .. } = &signal;
    let (id, namespace, from_agent) = (id.clone(), content.namespace.clone(), from_agent.clone());
    Ok(SignalSent {
        id,
        namespace,
        from_agent,
        signal_type: content.signal_type,
        created_at: *created_at,
        attest_level: signed.attest_level,
        signal,
    })
}

struct Sending {
    app: Arc<App>,
    content: Content,
    authorship: Authorship,
}

impl Decree for Sending {
    type Outcome = Record<Signal>;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Record<Signal>> {
        let Self { app, content, authorship } = self;
        let answered = match &content.in_reply_to {
            Some(id) => {
                Some(Record::<Signal>::get(commit.conn(), caller, "in_reply_to", id).await?.body.thread)
            }
            None => None,
        };
        let signal = Signal {
            content: content.clone(),
            agent: caller.agent.clone(),
            thread: String::new(),
            testimony: Testimony::default(),
        };
        let mut signal = Record::new(commit, &caller.principal, &content.namespace, signal);
        // So that a signature stands for one signal, wherever it is replayed.
        signal.id = authorship.proof().map_or(signal.id, |proof| proof.memory_id(caller.tenant));
        signal.body.thread = content.correlation_id.clone().or(answered).unwrap_or_else(|| signal.id.clone());
        signal.body.testimony = Testimony::given(
            app,
            (caller, authorship),
            commit.conn(),
            &content.namespace,
            &statement(&signal),
        )
        .await?;
        add(commit, caller, std::slice::from_ref(&signal), Happening::SignalSend).await.map(|()| signal)
    }
}

/// Notes that the caller has read a signal, or acknowledged it. It says whether that is news.
struct Receiving(String, Happening);

impl Decree for Receiving {
    type Outcome = bool;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<bool> {
        let Self(signal_id, happening) = self;
        let Record { namespace, owner: sender, body, .. } =
            Record::<Signal>::get(commit.conn(), caller, "id", signal_id).await?;
        let acknowledges = *happening == Happening::SignalAck;
        let reader = match body.content.to_agent {
            // A client of ai-memory 0.10 has no way to say who is reading.
            Some(recipient) if recipient == caller.principal || caller.sees_all() => recipient,
            Some(recipient) if acknowledges => {
                return Err(Error::forbidden(format!("only `{recipient}` can acknowledge this signal")));
            }
            Some(_) => return Ok(false),
            None => caller.principal.clone(),
        };
        let id = digest("ai-memory/receipt/v1", &[signal_id.as_bytes(), reader.as_bytes()]).to_hex()[..32]
            .to_owned();
        let known =
            Record::<Receipt>::find(commit.conn(), caller, "id", &id).await?.map(|receipt| receipt.body);
        if known.as_ref().is_some_and(|known| !acknowledges || known.acknowledged_at.is_some()) {
            return Ok(false);
        }
        let now = UnixTime::from(commit.stamp());
        let receipt = Receipt {
            signal_id: signal_id.clone(),
            sender,
            read_at: known.map_or(now, |it| it.read_at),
            acknowledged_at: acknowledges.then_some(now),
        };
        let receipt = Record {
            id,
            version: VERSIONS_PER_EPOCH + i64::from(acknowledges),
            ..Record::new(commit, &reader, &namespace, receipt)
        };
        receipt.put(commit, &caller.principal, *happening).map(|_| true)
    }
}

#[derive(Serialize, ToSchema)]
struct SignalRead {
    /// Null if there is none.
    signal: Option<SignalView>,
    /// Whether it is as its sender, or else a site that is trusted here, signed it.
    verified: bool,
}

async fn read(call: Call, ById { id }: ById) -> Result<SignalRead> {
    let found = Record::<Signal>::find(&mut call.read().await?, &call.caller, "id", &id).await?;
    let Some(signal) = found else { return Ok(SignalRead { signal: None, verified: false }) };
    if call.caller.require(Access::Write).is_ok() {
        call.decide(Receiving(id.clone(), Happening::SignalRead)).await?;
    }
    let verified = signal.body.testimony.verify(&call, signal.sworn()?, &statement(&signal)).await?;
    Ok(SignalRead {
        signal: shown(&mut call.read().await?, &call.caller, vec![signal]).await?.pop(),
        verified,
    })
}

#[derive(Serialize, ToSchema)]
struct Acknowledged {
    /// True the first time.
    acknowledged: bool,
}

async fn acknowledge(call: Call, ById { id }: ById) -> Result<Acknowledged> {
    let signal = Record::<Signal>::get(&mut call.read().await?, &call.caller, "id", &id).await?;
    let acknowledged = call.decide(Receiving(id, Happening::SignalAck)).await?;
    if acknowledged {
        let payload = || json!({ "id": signal.id, "namespace": signal.namespace, "from_agent": signal.owner, "subject": signal.body.content.subject });
        hooks::after(&call.app, &call.caller, HookEvent::PostSignalAck, payload).await;
    }
    Ok(Acknowledged { acknowledged })
}

#[derive(Deserialize, ToSchema)]
struct Recipient {
    /// Whose inbox. Only the operator may name another's.
    to_agent: Option<String>,
    /// Leave out those that you have acknowledged.
    #[serde(default)]
    unacknowledged: bool,
}

#[derive(Serialize, ToSchema)]
struct Signals {
    signals: Vec<SignalView>,
}

async fn inbox(
    mut call: Call,
    With(listing, Recipient { to_agent, unacknowledged }): With<Listing, Recipient>,
) -> Result<Signals> {
    call.caller = call.caller.reading_as(&call.app.config, "to_agent", to_agent.as_deref())?;
    let (reader, hears_all) = (&call.caller.principal, call.caller.reads_in(&listing.namespace));
    let narrow = |query: Sql| {
        let query = query
            .push(if hears_all { " AND (target IS NULL OR target = ?)" } else { " AND target = ?" })
            .bind(reader);
        let is_open = "(SELECT 1 FROM coordination AS receipt WHERE receipt.tenant_id = @tenant AND receipt.parent = coordination.id \
            AND receipt.state = 'acknowledged' AND receipt.owner = ? LIMIT 1) IS NULL";
        query.and_if(is_open, unacknowledged.then_some(reader))
    };
    let signals = listing.of(&call, narrow).await?;
    Ok(Signals { signals: shown(&mut call.read().await?, &call.caller, signals).await? })
}

#[derive(Deserialize, ToSchema)]
struct Thread {
    /// Names the thread.
    correlation_id: String,
}

async fn thread(call: Call, Thread { correlation_id }: Thread) -> Result<Signals> {
    rules::short_text("correlation_id", &correlation_id)?;
    let (conn, caller) = (&mut call.read().await?, &call.caller);
    let in_thread = |query: Sql| query.push(" AND parent = ?").bind(&correlation_id);
    // So that signals which the caller cannot read take up none of the limit.
    let namespaces = readable_namespaces(conn, caller, in_thread).await?;
    let query = in_thread(Record::<Signal>::select())
        .push(" AND (target IS NOT NULL OR (born_in || '')")
        .within(namespaces)
        .push(")");
    let query = query.and_if(
        "(target IS NULL OR ? IN (target, owner))",
        (!caller.sees_all()).then_some(&caller.principal),
    );
    let mut signals =
        Record::<Signal>::all(conn, query.push(" ORDER BY created_at, id LIMIT ?").bind(MAX_IN_THREAD))
            .await?;
    signals.retain(|signal| signal.is_for(caller));
    Ok(Signals { signals: shown(conn, caller, signals).await? })
}
