//! `run`: an agent's time in a workstream, from taking its lease to adding to its ledger.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use ai_memory_agents::sessions::observation::{self, Observation, ObservationKind};
use ai_memory_client::workstation::agent::Agent;
use ai_memory_client::workstation::checkout::Checkout;
use ai_memory_client::workstation::spool::{self, Origin, Spool, Spooled};
use ai_memory_client::{Client, delivery};
use ai_memory_core::error::{Code, Error};
use ai_memory_core::files;
use ai_memory_core::model::{Time, digest};
use anyhow::Result;
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::process::Command;

use super::child::{self, Exit};
use super::{Invocation, hook};
use crate::output::render;
use crate::with_client;

/// The variables, after `AI_MEMORY_`, by which an agent's hooks know of the run.
pub const RUN_ID: &str = "RUN_ID";
pub const WORKSTREAM_ID: &str = "WORKSTREAM_ID";
/// So many of the longest fit one body.
const ENTRIES_PER_REQUEST: usize = 50;

#[derive(Args)]
pub struct Run {
    /// The workstream to take up. By default, the one that this checkout used last
    #[arg(long, value_name = "NAME")]
    workstream: Option<String>,
    /// Start a workstream of this name
    #[arg(long, value_name = "NAME", conflicts_with = "workstream")]
    new: Option<String>,
    /// Start a new session, though the agent has one in the workstream
    #[arg(long)]
    fresh: bool,
    /// Pass the agent's own flag that skips its approvals
    #[arg(long)]
    yolo: bool,
    /// An agent with hooks, such as claude-code, codex or opencode, and then its own arguments
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "AGENT")]
    command: Vec<String>,
}

/// A session that took place within a run, as its hook tells of it.
#[derive(Serialize, Deserialize)]
pub struct Attendance {
    pub origin: Origin,
    pub transcript: Option<PathBuf>,
}

impl Attendance {
    pub fn note(self, spool: &Spool, run: &str) -> Result<()> {
        spool::append(&spool.mark(&["run", run])?, &[self]).map(drop)
    }

    /// Each once, with the last to be heard of at the end.
    fn take_all(spool: &Spool, run: &str) -> Result<Vec<Self>> {
        let (file, mut all) = (spool.mark(&["run", run])?, Vec::<Self>::new());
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

/// What only this machine knows of a checkout: agents keep their sessions on it.
#[derive(Default, Serialize, Deserialize)]
struct Habits {
    workstream: Option<String>,
    /// By workstream, agent and folder.
    sessions: BTreeMap<String, String>,
}

struct Running<'a> {
    client: &'a Client,
    spool: Spool,
    checkout: Checkout,
    agent: Agent,
    id: String,
    workstream: Value,
}

pub async fn run(mut flags: Run, invocation: &Invocation<'_>) -> Result<()> {
    let agent = super::agent(&flags.command.remove(0)).map_err(|why| Error::invalid("agent", why))?;
    flags.command.drain(..usize::from(flags.command.first().is_some_and(|first| first == "--")));
    let launcher = agent.launcher().ok_or_else(|| {
        Error::invalid("agent", format_args!("{agent} has no hooks; `wrap` starts any program"))
    })?;
    let (mut command, config) = (Command::new(child::find(launcher.program)?), invocation.config()?);
    let (spool, checkout) =
        (Spool::of(&config)?, Checkout::at(&std::env::current_dir()?, &config)?.narrowed()?);
    if !checkout.capture.enabled {
        return Err(Error::forbidden("capture is off here, so no workstream can be kept").into());
    }
    let host = gethostname::gethostname();
    let place = digest(
        "ai-memory/checkout/v1",
        &[host.as_encoded_bytes(), checkout.root.as_os_str().as_encoded_bytes()],
    )
    .to_hex();
    let habits_file = spool.folder.join(format!("checkout-{}.json", &place[..16]));
    let read_habits = || {
        std::fs::read(&habits_file)
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Habits>(&bytes).ok())
            .unwrap_or_default()
    };
    let named = flags.new.clone().or(flags.workstream.clone());
    let is_new = named.as_ref().map(|_| flags.new.is_some());
    let name = named.or(read_habits().workstream).unwrap_or_else(|| format!("default-{}", &place[..6]));

    let exit = with_client(config, false, async |client: &Client| {
        let workstream = client
            .ask(
                "workstream_open",
                json!({ "name": name, "new": is_new, "shared": checkout.capture.shares() }),
            )
            .await?;
        let link = format!("{} {agent} {}", render::text(&workstream["id"]), checkout.cwd.display());
        let running =
            Running { client, spool, checkout, agent, id: uuid::Uuid::new_v4().to_string(), workstream };
        let mut fence = running.acquire().await?;
        let resumed = read_habits().sessions.remove(&link).filter(|_| !flags.fresh);
        command.args(launcher.arguments(flags.command, resumed.as_deref(), flags.yolo));
        let ours = [(RUN_ID, running.id.clone()), (WORKSTREAM_ID, render::text(&running.workstream["id"]))];
        let of_store = invocation.store_choices()?.into_iter().map(|choice| (choice.variable, choice.value));
        command
            .envs(ours.into_iter().chain(of_store).map(|(name, value)| (format!("AI_MEMORY_{name}"), value)));

        let working = async {
            let exit = child::run(&mut command).await?;
            let attended = Attendance::take_all(&running.spool, &running.id)?;
            let mut habits = Habits { workstream: Some(name.clone()), ..read_habits() };
            let last =
                attended.iter().rfind(|it| it.origin.agent == agent.to_string() && it.can_be_resumed(agent));
            habits.sessions.extend(last.map(|last| (link, last.origin.session_id.clone())));
            files::replace_private(&habits_file, &serde_json::to_vec(&habits)?)?;
            match (attended.is_empty(), exit.0, resumed) {
                (true, 0, _) => render::print_warning(&format!(
                    "no hook told of this session, so the ledger gets only a checkpoint; `ai-memory install {agent} --apply` sets them up"
                )),
                (true, _, Some(id)) => render::print_warning(&format!(
                    "if {agent} cannot resume {id}, --fresh starts another session"
                )),
                _ => {}
            }
            if let Err(cause) = running.record(&attended, &exit).await {
                render::print_warning(&format!(
                    "the ledger lacks this run; the session's next one adds its conversation: {cause:#}"
                ));
            }
            anyhow::Ok(exit)
        };
        let exit = tokio::select! {
            exit = working => exit,
            never = running.keep_lease(&mut fence) => match never {},
        };
        let release = json!({ "action_id": running.workstream["action_id"], "fence": fence });
        if client.ask("lease_release", release).await.is_err_and(|error| error.code == Code::Conflict) {
            render::print_warning(
                "the lease ran out during this run, and another has taken the workstream up",
            );
        }
        exit
    });
    exit.await?.pass_on()
}

impl Attendance {
    /// An agent keeps no session in which nothing was said.
    fn can_be_resumed(&self, agent: Agent) -> bool {
        agent.host().is_none() || self.transcript.as_ref().is_none_or(|file| file.exists())
    }

    /// `None` if we cannot read its transcript.
    fn entries(&self) -> Option<Vec<Value>> {
        let chat =
            self.origin.agent.parse::<Agent>().ok()?.host()?.read_session(self.transcript.as_ref()?).ok()?;
        let entry = |turn: &ai_memory_client::workstation::chats::Turn| json!({ "key": turn.line.to_string(), "role": turn.role, "text": observation::prose(&turn.text) });
        Some(Vec::from_iter(chat.turns.iter().map(entry))).filter(|entries| !entries.is_empty())
    }
}

impl Running<'_> {
    fn lease(&self, more: (&str, Value)) -> Value {
        json!({ "action_id": self.workstream["action_id"], "ttl_secs": self.workstream["lease_secs"], more.0: more.1 })
    }

    /// Returns the lease's fence.
    async fn acquire(&self) -> Result<Value, Error> {
        match self.client.ask("lease_acquire", self.lease(("exclusive", true.into()))).await {
            Ok(mut answer) => Ok(answer["lease"]["fence"].take()),
            Err(error) if error.code == Code::Conflict => {
                let name = render::text(&self.workstream["name"]);
                Err(Error::conflict(format!(
                    "the workstream `{name}` is in use, and --new NAME starts another: {error}"
                )))
            }
            Err(error) => Err(error),
        }
    }

    /// A laptop that has slept takes it anew, if nobody else has. The agent is never stopped for it.
    async fn keep_lease(&self, fence: &mut Value) -> Infallible {
        let pause = Duration::from_secs(self.workstream["lease_secs"].as_u64().unwrap_or(1)) / 3;
        loop {
            tokio::time::sleep(pause).await;
            let renewal = self.client.ask("lease_renew", self.lease(("fence", fence.clone()))).await;
            if renewal.is_err_and(|error| error.code == Code::Conflict) {
                *fence = self.acquire().await.unwrap_or_else(|_| fence.clone());
            }
        }
    }

    async fn record(&self, attended: &[Attendance], exit: &Exit) -> Result<()> {
        // An agent that was killed has not said that its session is over.
        let end = Observation {
            key: format!("end-{}", self.id),
            kind: ObservationKind::SessionEnd,
            at: Some(Time::now()),
            text: String::new(),
            tool: None,
        };
        self.spool.add(&Vec::from_iter(
            attended.iter().map(|it| Spooled { origin: it.origin.clone(), observation: end.clone() }),
        ))?;
        delivery::deliver(self.client, &self.spool, &delivery::wait_for_turn(&self.spool).await?).await?;
        // A session that has left for a private folder is known as such only here.
        for session in attended.iter().filter(|it| it.origin.shared || !self.checkout.capture.shares()) {
            match session.entries() {
                None => self.append(&session.origin, &[], true).await?,
                Some(entries) => {
                    for entries in entries.chunks(ENTRIES_PER_REQUEST) {
                        self.append(&session.origin, entries, false).await?;
                    }
                }
            }
        }
        let text = observation::prose(&format!(
            "The run ended with code {}. {}",
            exit.0,
            self.checkout.checkpoint()
        ));
        let own = attended.iter().rfind(|it| it.origin.agent == self.agent.to_string());
        let origin =
            own.map_or_else(|| hook::origin_of(&self.checkout, self.agent, &self.id), |it| it.origin.clone());
        self.append(&origin, &[json!({ "key": self.id, "role": "checkpoint", "text": text })], false).await
    }

    async fn append(&self, origin: &Origin, entries: &[Value], observed: bool) -> Result<()> {
        let input = json!({ "id": self.workstream["id"], "agent": origin.agent, "session_id": origin.session_id, "entries": entries, "observed": observed });
        Ok(self.client.ask("workstream_append", input).await.map(drop)?)
    }
}
