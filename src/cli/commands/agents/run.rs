//! The `run` command: takes a workstream's lease, runs an agent, and appends the run to the workstream's
//! ledger.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use ai_memory_agents::coordination::leases::{
    ActionIdRequest, LEASE_ACQUIRE, LEASE_RELEASE, LEASE_RENEW, LeaseAcquireRequest, LeaseRequest,
};
use ai_memory_agents::coordination::update::{LeaseHolderParams, LeaseTtlParams};
use ai_memory_agents::sessions::ProjectRef;
use ai_memory_agents::sessions::observation::{self, Observation, ObservationKind};
use ai_memory_agents::sessions::project_ref::Sharing;
use ai_memory_agents::sessions::workstreams::{
    LedgerRole, NewLedgerEntry, WORKSTREAM_APPEND, WORKSTREAM_OPEN, WorkstreamAppendRequest,
    WorkstreamOpenRequest, WorkstreamRef, WorkstreamView,
};
use ai_memory_client::workstation::agent::Agent;
use ai_memory_client::workstation::checkout::Checkout;
use ai_memory_client::workstation::spool::{self, EventOrigin, Spool, SpooledEvent};
use ai_memory_client::{Client, delivery};
use ai_memory_core::error::{Code, Error};
use ai_memory_core::files;
use ai_memory_core::model::{Time, digest};
use ai_memory_engine::app::With;
use anyhow::Result;
use clap::Args;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::child::{self, Exit};
use super::{Invocation, hook};
use crate::output::render;
use crate::with_client;

/// `RUN_ID` and `WORKSTREAM_ID` name the environment variables (after the `AI_MEMORY_` prefix) that tell an
/// agent's hooks which run they belong to.
pub const RUN_ID: &str = "RUN_ID";
pub const WORKSTREAM_ID: &str = "WORKSTREAM_ID";
/// The number of ledger entries sent at once. This many entries of the maximum length fit in one request
/// body.
const ENTRIES_PER_REQUEST: usize = 50;

#[derive(Args)]
pub struct Run {
    /// The workstream to resume. The default is the one that this checkout used last
    #[arg(long, value_name = "NAME")]
    workstream: Option<String>,
    /// Start a new workstream with this name
    #[arg(long, value_name = "NAME", conflicts_with = "workstream")]
    new: Option<String>,
    /// Start a new session, even if the agent already has one in the workstream
    #[arg(long)]
    fresh: bool,
    /// Pass the agent's own flag for skipping approval prompts
    #[arg(long)]
    yolo: bool,
    /// An agent with hooks, such as claude-code, codex or opencode, and then its own arguments
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "AGENT")]
    command: Vec<String>,
}

/// An agent session that took place during a run, as recorded by the agent's hook.
#[derive(Serialize, Deserialize)]
pub struct RunSession {
    pub origin: EventOrigin,
    pub transcript: Option<PathBuf>,
}

impl RunSession {
    pub fn record(self, spool: &Spool, run: &str) -> Result<()> {
        spool::append(&spool.marker_path(&["run", run])?, &[self])?;
        Ok(())
    }

    /// Reads and deletes the sessions recorded for a run. Returns each session once, with the most recently
    /// recorded one last.
    fn take_all(spool: &Spool, run: &str) -> Result<Vec<Self>> {
        let file = spool.marker_path(&["run", run])?;
        let mut all = Vec::<Self>::new();
        for mut latest in spool::read_lines::<Self>(&file)? {
            let earlier = all.extract_if(.., |it| it.origin.session_id == latest.origin.session_id).last();
            latest.origin.shared &= earlier.iter().all(|it| it.origin.shared);
            latest.transcript = latest.transcript.or(earlier.and_then(|it| it.transcript));
            all.push(latest);
        }
        std::fs::remove_file(file).ok();
        Ok(all)
    }
}

/// A checkout's last workstream and its resumable sessions. This is saved locally and not in the store,
/// because agents keep their sessions on this machine.
#[derive(Default, Serialize, Deserialize)]
struct CheckoutState {
    workstream: Option<String>,
    /// The id of the session to resume, keyed by workstream, agent and folder.
    sessions: BTreeMap<String, String>,
}

/// The state of one `run` of an agent in a workstream.
struct ActiveRun<'a> {
    client: &'a Client,
    spool: Spool,
    checkout: Checkout,
    agent: Agent,
    id: String,
    workstream: WorkstreamView,
}

pub async fn run(mut flags: Run, invocation: &Invocation<'_>) -> Result<()> {
    let agent = super::parse_agent(&flags.command.remove(0)).map_err(|why| Error::invalid("agent", why))?;
    flags.command.drain(..usize::from(flags.command.first().is_some_and(|first| first == "--")));
    let launcher = agent.launcher().ok_or_else(|| {
        Error::invalid("agent", format_args!("{agent} has no hooks; `wrap` starts any program"))
    })?;
    let mut command = Command::new(child::find_program(launcher.program)?);
    let config = invocation.config()?;
    let spool = Spool::open(&config)?;
    let checkout = Checkout::discover(&std::env::current_dir()?, &config)?.with_capture_overrides()?;
    if !checkout.capture.enabled {
        return Err(Error::forbidden("capture is off here, so no workstream can be kept").into());
    }
    let host = gethostname::gethostname();
    let checkout_hash = digest(
        "ai-memory/checkout/v1",
        &[host.as_encoded_bytes(), checkout.root.as_os_str().as_encoded_bytes()],
    )
    .to_hex();
    let state_file = spool.folder.join(format!("checkout-{}.json", &checkout_hash[..16]));
    let read_state = || {
        std::fs::read(&state_file)
            .ok()
            .and_then(|bytes| serde_json::from_slice::<CheckoutState>(&bytes).ok())
            .unwrap_or_default()
    };
    let named = flags.new.clone().or(flags.workstream.clone());
    let is_new = named.as_ref().map(|_| flags.new.is_some());
    let name =
        named.or(read_state().workstream).unwrap_or_else(|| format!("default-{}", &checkout_hash[..6]));

    let exit = with_client(config, false, async |client: &Client| {
        let sharing = Sharing { shared: checkout.capture.shares(), private: false };
        let request =
            With(WorkstreamRef { name: name.clone() }, With(WorkstreamOpenRequest { new: is_new }, sharing));
        let workstream = client.call(WORKSTREAM_OPEN, With(ProjectRef::default(), request)).await?;
        let session_key = format!("{} {agent} {}", workstream.id, checkout.cwd.display());
        let active_run =
            ActiveRun { client, spool, checkout, agent, id: uuid::Uuid::new_v4().to_string(), workstream };
        let mut fence = active_run.acquire_lease().await?;
        let resumed = read_state().sessions.remove(&session_key).filter(|_| !flags.fresh);
        command.args(launcher.arguments(flags.command, resumed.as_deref(), flags.yolo));
        let ours = [(RUN_ID, active_run.id.clone()), (WORKSTREAM_ID, active_run.workstream.id.clone())];
        let forwarded =
            invocation.forwarded_flags()?.into_iter().map(|choice| (choice.variable, choice.value));
        command.envs(
            ours.into_iter().chain(forwarded).map(|(name, value)| (format!("AI_MEMORY_{name}"), value)),
        );

        let working = async {
            let exit = child::run(&mut command).await?;
            let sessions = RunSession::take_all(&active_run.spool, &active_run.id)?;
            let mut state = CheckoutState { workstream: Some(name.clone()), ..read_state() };
            let last =
                sessions.iter().rfind(|it| it.origin.agent == agent.to_string() && it.can_be_resumed(agent));
            state.sessions.extend(last.map(|last| (session_key, last.origin.session_id.clone())));
            files::replace_private(&state_file, &serde_json::to_vec(&state)?)?;
            match (sessions.is_empty(), exit.0, resumed) {
                (true, 0, _) => render::print_warning(&format!(
                    "no hook told of this session, so the ledger gets only a checkpoint; `ai-memory install {agent} --apply` sets them up"
                )),
                (true, _, Some(id)) => render::print_warning(&format!(
                    "if {agent} cannot resume {id}, --fresh starts another session"
                )),
                _ => {}
            }
            if let Err(cause) = active_run.record_in_ledger(&sessions, &exit).await {
                render::print_warning(&format!(
                    "the ledger lacks this run; the session's next one adds its conversation: {cause:#}"
                ));
            }
            anyhow::Ok(exit)
        };
        let exit = tokio::select! {
            exit = working => exit,
            never = active_run.renew_lease_forever(&mut fence) => match never {},
        };
        let release = active_run.lease_holder(Some(fence));
        if client.call(LEASE_RELEASE, release).await.is_err_and(|error| error.code == Code::Conflict) {
            render::print_warning(
                "the lease ran out during this run, and another has taken the workstream up",
            );
        }
        exit
    });
    exit.await?.into_result()
}

impl RunSession {
    /// Whether the agent can resume this session. An agent does not save a session in which nothing was said,
    /// so its transcript is then missing.
    fn can_be_resumed(&self, agent: Agent) -> bool {
        agent.transcript_source().is_none() || self.transcript.as_ref().is_none_or(|file| file.exists())
    }

    /// Converts the session's transcript to ledger entries. Returns `None` if the transcript is unreadable or
    /// empty.
    fn ledger_entries(&self) -> Option<Vec<NewLedgerEntry>> {
        let chat = self
            .origin
            .agent
            .parse::<Agent>()
            .ok()?
            .transcript_source()?
            .read_session(self.transcript.as_ref()?)
            .ok()?;
        let entry = |turn: &ai_memory_client::workstation::chats::Turn| {
            Some(NewLedgerEntry {
                key: turn.line.to_string(),
                role: turn.role.parse().ok()?,
                text: observation::sanitize_text(&turn.text).to_string(),
            })
        };
        Some(Vec::from_iter(chat.turns.iter().filter_map(entry))).filter(|entries| !entries.is_empty())
    }
}

impl ActiveRun<'_> {
    fn lease_holder(&self, fence: Option<i64>) -> With<ActionIdRequest, LeaseHolderParams> {
        With(
            ActionIdRequest { action_id: self.workstream.action_id.clone() },
            LeaseHolderParams { holder: None, fence },
        )
    }

    fn lease_request(&self, fence: Option<i64>) -> LeaseRequest {
        With(self.lease_holder(fence), LeaseTtlParams { ttl_secs: Some(self.workstream.lease_secs) })
    }

    /// Acquires the workstream's exclusive lease, and returns its fencing token.
    async fn acquire_lease(&self) -> Result<i64, Error> {
        match self
            .client
            .call(LEASE_ACQUIRE, With(self.lease_request(None), LeaseAcquireRequest { exclusive: true }))
            .await
        {
            Ok(granted) => {
                granted.lease.map(|lease| lease.fence).ok_or_else(|| Error::internal("no lease was granted"))
            }
            Err(error) if error.code == Code::Conflict => {
                let name = render::printable(&self.workstream.name);
                Err(Error::conflict(format!(
                    "the workstream `{name}` is in use, and --new NAME starts another: {error}"
                )))
            }
            Err(error) => Err(error),
        }
    }

    /// Renews the lease at each third of its duration. If the lease was lost, as when a laptop sleeps, it is
    /// acquired again unless another run holds it. Losing the lease never stops the agent.
    async fn renew_lease_forever(&self, fence: &mut i64) -> Infallible {
        let pause = Duration::from_secs(self.workstream.lease_secs.into()) / 3;
        loop {
            tokio::time::sleep(pause).await;
            let renewal = self.client.call(LEASE_RENEW, self.lease_request(Some(*fence))).await;
            if renewal.is_err_and(|error| error.code == Code::Conflict) {
                *fence = self.acquire_lease().await.unwrap_or(*fence);
            }
        }
    }

    async fn record_in_ledger(&self, sessions: &[RunSession], exit: &Exit) -> Result<()> {
        // End every session here, because an agent that was killed has not sent its own end event.
        let end =
            Observation::new(format!("end-{}", self.id), ObservationKind::SessionEnd, Some(Time::now()));
        self.spool.add(&Vec::from_iter(sessions.iter().map(|it| SpooledEvent {
            origin: it.origin.clone(),
            observation: end.clone(),
            aside: Default::default(),
        })))?;
        delivery::deliver(self.client, &self.spool, &delivery::acquire_lock(&self.spool).await?).await?;
        // Keep a session that moved into a private folder out of a shared ledger. Only this machine knows
        // that the session became private.
        for session in sessions.iter().filter(|it| it.origin.shared || !self.checkout.capture.shares()) {
            match session.ledger_entries() {
                None => self.append_to_ledger(&session.origin, &[], true).await?,
                Some(entries) => {
                    for entries in entries.chunks(ENTRIES_PER_REQUEST) {
                        self.append_to_ledger(&session.origin, entries, false).await?;
                    }
                }
            }
        }
        let text = observation::sanitize_text(&format!(
            "The run ended with code {}. {}",
            exit.0,
            self.checkout.describe_git_state()
        ));
        let own = sessions.iter().rfind(|it| it.origin.agent == self.agent.to_string());
        let origin = own.map_or_else(
            || hook::session_origin(&self.checkout, self.agent, &self.id),
            |it| it.origin.clone(),
        );
        self.append_to_ledger(
            &origin,
            &[NewLedgerEntry { key: self.id.clone(), role: LedgerRole::Checkpoint, text: text.to_string() }],
            false,
        )
        .await
    }

    async fn append_to_ledger(
        &self,
        origin: &EventOrigin,
        entries: &[NewLedgerEntry],
        observed: bool,
    ) -> Result<()> {
        let request =
            WorkstreamAppendRequest { id: self.workstream.id.clone(), entries: entries.to_vec(), observed };
        self.client.call(WORKSTREAM_APPEND, With(origin.session(), request)).await?;
        Ok(())
    }
}
