//! Runs operations for the CLI and the stdio MCP server, alike on a local store and on a daemon.

mod credential;
pub mod delivery;
mod keyed;
mod project;
mod remote;
pub mod wiki;
pub mod workstation;

use std::sync::Arc;

use ai_memory_catalog::TENANT;
use ai_memory_core::config::{self, Config, Login};
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, TIMEZONE, TenantId, Zone, fill_in};
use ai_memory_engine::app::{App, Op};
use ai_memory_store::auth::signing::attestation::{self, Authoring};
use ai_memory_store::auth::signing::envelope::RequestSigner;
use ai_memory_store::auth::signing::key_files::KeyFiles;
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::{Credential, Pass, Surface, default_agent};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};

use workstation::skill_folders::{Root, take_path};

pub use remote::Remote;

#[derive(Clone)]
enum Store {
    Local(Arc<App>),
    Remote(Remote),
}

#[derive(Clone)]
pub struct Client {
    store: Store,
    config: Config,
    surface: Surface,
    signer: Option<Arc<RequestSigner>>,
    /// Whether the credential says who is calling, so that a name is only an agent's label.
    is_logged_in: bool,
}

impl Client {
    pub async fn connect(config: Config, surface: Surface) -> anyhow::Result<Self> {
        if let Some(login) = config.login()?.cloned() {
            return Self::logged_in(config, surface, &login);
        }
        let store = match &config.url {
            Some(url) => {
                let key = config.key_to_present().map(|key| config::Secret::Key(key.to_owned()));
                Store::Remote(Remote::new(url, &config.tls_for(url), key)?)
            }
            None => Store::Local(App::open(config.clone()).await?),
        };
        Ok(Self { store, config, surface, signer: None, is_logged_in: false })
    }

    /// Signs every write, if the login has a key.
    pub fn logged_in(config: Config, surface: Surface, login: &Login) -> anyhow::Result<Self> {
        let tls = config.remote.clone().or(login.remote.clone());
        let store = Store::Remote(Remote::new(&login.url, &tls, Some(login.secret.clone()))?);
        let key = login.signing_key.as_ref().map(|name| KeyFiles::new(&config)?.private(name));
        let key = key
            .transpose()
            .map_err(|cause| cause.context("the login's signing key is unusable; log in again"))?;
        let signer = key.map(|key| {
            Arc::new(RequestSigner { tenant: login.tenant, agent_id: login.principal.clone(), key })
        });
        Ok(Self { store, config, surface, signer, is_logged_in: true })
    }

    /// The store, if it is this process that must look after it.
    pub fn local(&self) -> Option<&Arc<App>> {
        match &self.store {
            Store::Local(app) => Some(app),
            Store::Remote(_) => None,
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The same store, for another caller.
    pub fn reconfigured(&self, change: impl FnOnce(&mut Config)) -> Self {
        let mut changed = self.clone();
        change(&mut changed.config);
        changed
    }

    /// The same store under another name, or under none.
    pub fn named(&self, agent_id: Option<String>) -> Self {
        self.reconfigured(|config| config.identity.agent_id = agent_id)
    }

    /// The credential for a daemon, as it now is.
    pub async fn secret(&self) -> Option<config::Secret> {
        match &self.store {
            Store::Local(_) => None,
            Store::Remote(remote) => Some(remote.credential.as_ref()?.secret.lock().await.clone()),
        }
    }

    /// Calls an operation of the catalog by its name.
    pub async fn ask(&self, name: &str, input: Value) -> Result<Value> {
        self.send(ai_memory_catalog::op(name), serde_json::from_value(input)?, None).await
    }

    /// Binds a key, with the proof that we hold it.
    pub async fn bind_key(&self, tenant: TenantId, principal: &str, key: &SigningKey) -> Result<Value> {
        let proof =
            STANDARD.encode(key.sign(keys::possession_message(tenant, principal).as_bytes()).to_bytes());
        let pubkey = keys::encode(&key.verifying_key());
        self.ask("bind_key", json!({ "agent_id": principal, "pubkey": pubkey, "proof": proof })).await
    }

    /// For what must work though the signing key is revoked.
    pub fn unsigned(&self) -> Self {
        Self { signer: None, ..self.clone() }
    }

    /// The name that this client gives, or else the machine's.
    pub fn agent_id(&self) -> String {
        self.config.identity.agent_id.clone().unwrap_or_else(|| default_agent(&self.config, None))
    }

    /// Signs every write with the agent's key on this machine.
    pub async fn signing(&self) -> anyhow::Result<Self> {
        if self.signer.is_some() {
            return Ok(self.clone());
        }
        // A daemon must be told the name, since its own machine has another.
        let mut client =
            if self.local().is_some() { self.clone() } else { self.named(Some(self.agent_id())) };
        let identity = client.ask("whoami", json!({})).await?;
        if identity["credential"] == json!(Credential::OperatorToken) {
            let advice = "issue the agent a key with `keys create --principal NAME`, and `login` with that";
            return Err(
                Error::forbidden(format!("the operator's token cannot sign for an agent; {advice}")).into()
            );
        }
        let tenant = serde_json::from_value(identity["tenant"].clone())?;
        let agent_id: String = serde_json::from_value(identity["principal"].clone())?;
        let key = KeyFiles::new(&self.config)?.private(&agent_id)?;
        client.signer = Some(Arc::new(RequestSigner { tenant, agent_id, key }));
        Ok(client)
    }

    /// `mcp_client` is the name that an MCP host gave.
    pub async fn call(&self, op: &Op, input: Object, mcp_client: Option<&str>) -> Result<Value> {
        let has_a_key =
            |name: &String| KeyFiles::new(&self.config).is_ok_and(|files| files.has_private(name));
        if op.authoring == Some(Authoring::Attests)
            && self.signer.is_none()
            && self.config.identity.agent_id.iter().any(has_a_key)
        {
            let signing = self.signing().await.map_err(|cause| attestation::failed(format!("{cause:#}")))?;
            return signing.send(op, input, mcp_client).await;
        }
        self.send(op, input, mcp_client).await
    }

    /// A skill's folder is on this machine, so only its files travel.
    async fn send(&self, op: &Op, mut input: Object, mcp_client: Option<&str>) -> Result<Value> {
        // A person may name any folder. A model may have been told to by a text that it read.
        let (configured, is_a_model) =
            (self.config.folders.skills_import_root.clone(), self.surface == Surface::Mcp);
        let root = Root(configured.or(is_a_model.then(|| ".".into())));
        if matches!(op.name, "skill_register" | "skill_export") {
            op.complete(&mut input, self.surface);
        }
        if op.name == "skill_register" {
            root.take_in(&mut input)?;
        }
        let target = if op.name == "skill_export" { take_path(&mut input, "target_folder")? } else { None };
        Box::pin(self.supply_project(op, &mut input)).await?;
        // A signature covers the time as it is written.
        for write in writes_in(op, &mut input).into_iter().filter(|write| !write.contains_key("signature")) {
            for (_, time) in
                write.iter_mut().filter(|(field, _)| matches!(field.as_str(), "created_at" | "expires_at"))
            {
                if let Some((start, _)) = time.as_str().and_then(|date| Zone::of_this_machine().day(date)) {
                    *time = start.to_string().into();
                }
            }
        }
        if op.has_field(TIMEZONE) {
            fill_in(&mut input, [(TIMEZONE.to_owned(), Zone::of_this_machine().name().into())]);
        }
        let mut answer = self.transmit(op, input, mcp_client).await?;
        let root = if is_a_model { root } else { Root(None) };
        target.iter().try_for_each(|folder| root.put_out(folder, &mut answer)).map(|()| answer)
    }

    /// Signs the input, and runs the operation on the store or the daemon.
    async fn transmit(&self, op: &Op, mut input: Object, mcp_client: Option<&str>) -> Result<Value> {
        let (name, capability) =
            (self.config.identity.agent_id.as_deref(), self.config.capabilities.token.as_deref());
        // A signer must stay the one whose key it holds.
        let mcp_client = mcp_client.filter(|_| self.is_logged_in || self.signer.is_none());
        let agent = name.map_or_else(|| default_agent(&self.config, mcp_client), Into::into);
        if let Some(tenant) = &self.config.tenant {
            input.entry(TENANT).or_insert_with(|| tenant.as_str().into());
        }

        // A daemon would supply the defaults of REST.
        op.complete(&mut input, self.surface);
        self.sign(op, &mut input)?;
        match &self.store {
            Store::Local(app) => {
                let mut caller = app.admit(Pass::shared(Credential::Local), self.surface, name).await?;
                caller.capability = capability.map(Into::into);
                let caller = mcp_client
                    .into_iter()
                    .fold(caller, |caller, client| caller.through_client(&self.config, client));
                ai_memory_catalog::dispatch(app, caller, op, input).await
            }
            Store::Remote(remote) => {
                let name = if self.is_logged_in { Some(agent.as_str()) } else { name };
                remote.call(op, input, [("x-agent-id", name), ("x-ai-memory-capability", capability)]).await
            }
        }
    }

    fn sign(&self, op: &Op, input: &mut Object) -> Result<()> {
        let Some(signer) = self.signer.as_ref().filter(|_| op.writes()) else { return Ok(()) };
        let operation = if op.rows.is_some() { "store" } else { op.name };
        writes_in(op, input).into_iter().try_for_each(|write| signer.sign(operation, write))
    }
}

/// The rows of a bulk input, or else the input itself.
fn writes_in<'a>(op: &Op, input: &'a mut Object) -> Vec<&'a mut Object> {
    let Some(field) = op.rows else { return vec![input] };
    let rows = input.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten();
    rows.filter_map(Value::as_object_mut).collect()
}
