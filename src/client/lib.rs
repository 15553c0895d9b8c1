//! The client through which the CLI and the stdio MCP server run operations, on either a local store or a
//! remote daemon.

mod credential;
pub mod delivery;
mod keyed;
pub mod learning;
mod project;
mod remote;
pub mod resident;
pub mod wiki;
pub mod workstation;

use std::sync::Arc;

use ai_memory_admin::accounts::agents::WHOAMI;
use ai_memory_admin::accounts::signing_keys::{BIND_KEY, BindKeyRequest, BindKeyResponse};
use ai_memory_catalog::TENANT;
use ai_memory_core::config::{self, Config, Login};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Object, TIMEZONE, TenantId, Zone, apply_defaults, into_object};
use ai_memory_engine::app::{App, NoInput, Op, OpId, Reply};
use ai_memory_engine::ops::store::STORE;
use ai_memory_knowledge::skills::{SKILL_EXPORT, SKILL_REGISTER};
use ai_memory_store::auth::signing::attestation::{self, Authoring};
use ai_memory_store::auth::signing::envelope::RequestSigner;
use ai_memory_store::auth::signing::key_files::KeyFiles;
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::{Credential, Surface, default_agent};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::{Signer, SigningKey};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use resident::{LocalCall, Resident};
use workstation::skill_folders::{SkillsRoot, take_path};

pub use remote::RemoteClient;

#[derive(Clone)]
enum Backend {
    Local(Arc<App>),
    /// A local store that is open in another process.
    Resident(Resident),
    Remote(RemoteClient),
}

/// Runs operations on a local store or a remote daemon, as the configured caller.
#[derive(Clone)]
pub struct Client {
    backend: Backend,
    config: Config,
    surface: Surface,
    signer: Option<Arc<RequestSigner>>,
    /// Whether a login's credential identifies the caller. If so, the agent id is only a label.
    is_logged_in: bool,
}

impl Client {
    pub async fn connect(config: Config, surface: Surface) -> anyhow::Result<Self> {
        if let Some(login) = config.login()?.cloned() {
            return Self::from_login(config, surface, &login);
        }
        let backend = match &config.url {
            Some(url) => {
                let key = config.key_to_present().map(|key| config::Secret::Key(key.to_owned()));
                Backend::Remote(RemoteClient::new(url, &config.tls_for(url), key)?)
            }
            None => Backend::Local(App::open(config.clone()).await?),
        };
        Ok(Self { backend, config, surface, signer: None, is_logged_in: false })
    }

    /// Creates a client of the local store that `resident` keeps open.
    pub fn through(resident: Resident, config: Config, surface: Surface) -> Self {
        Self { backend: Backend::Resident(resident), config, surface, signer: None, is_logged_in: false }
    }

    /// Creates a client from a saved login. If the login has a signing key, the client signs every write.
    pub fn from_login(config: Config, surface: Surface, login: &Login) -> anyhow::Result<Self> {
        let tls = config.remote.clone().or(login.remote.clone());
        let backend = Backend::Remote(RemoteClient::new(&login.url, &tls, Some(login.secret.clone()))?);
        let key = login.signing_key.as_ref().map(|name| KeyFiles::new(&config)?.private(name));
        let key = key
            .transpose()
            .map_err(|cause| cause.context("the login's signing key is unusable; log in again"))?;
        let signer = key.map(|key| {
            Arc::new(RequestSigner { tenant: login.tenant, agent_id: login.principal.clone(), key })
        });
        Ok(Self { backend, config, surface, signer, is_logged_in: true })
    }

    /// Returns the application if the store is open in this process, which must then do the store's upkeep
    /// itself.
    pub fn local_app(&self) -> Option<&Arc<App>> {
        match &self.backend {
            Backend::Local(app) => Some(app),
            Backend::Resident(_) | Backend::Remote(_) => None,
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Returns a client for the same store with a modified configuration, for example to act as another
    /// caller.
    pub fn reconfigured(&self, change: impl FnOnce(&mut Config)) -> Self {
        let mut changed = self.clone();
        change(&mut changed.config);
        changed
    }

    /// Returns a client for the same store with a different agent id, or with none.
    pub fn with_agent_id(&self, agent_id: Option<String>) -> Self {
        self.reconfigured(|config| config.identity.agent_id = agent_id)
    }

    /// Returns the current credential for the daemon, including any refreshed token. A local store has none.
    pub async fn secret(&self) -> Option<config::Secret> {
        match &self.backend {
            Backend::Local(_) | Backend::Resident(_) => None,
            Backend::Remote(remote) => Some(remote.credential.as_ref()?.secret.lock().await.clone()),
        }
    }

    /// Calls an operation. A request that is held for approval is an `APPROVAL_REQUIRED` error.
    pub async fn call<I: Serialize, O: DeserializeOwned>(&self, id: OpId<I, O>, request: I) -> Result<O> {
        Ok(self.call_for_reply(id, request).await?.body)
    }

    /// Like [`Self::call`], but also says whether the write reached its quorum.
    pub async fn call_for_reply<I: Serialize, O: DeserializeOwned>(
        &self,
        id: OpId<I, O>,
        request: I,
    ) -> Result<Reply<O>> {
        decode(id, self.prepare_and_send(ai_memory_catalog::op(id), to_input(&request)?, None).await?)
    }

    /// Like [`Self::call`], for input that a user wrote as flags or in a file. The store validates it.
    pub async fn call_with_input<I, O: DeserializeOwned>(&self, id: OpId<I, O>, input: Object) -> Result<O> {
        Ok(decode(id, self.call_op(ai_memory_catalog::op(id), input, None).await?)?.body)
    }

    /// Binds a signing key to a principal, and sends proof that we hold the private key.
    pub async fn bind_key(
        &self,
        tenant: TenantId,
        principal: &str,
        key: &SigningKey,
    ) -> Result<BindKeyResponse> {
        let proof =
            STANDARD.encode(key.sign(keys::possession_message(tenant, principal).as_bytes()).to_bytes());
        let pubkey = keys::encode(&key.verifying_key());
        let request =
            BindKeyRequest { agent_id: principal.to_owned(), pubkey, proof: Some(proof), replace: false };
        self.call(BIND_KEY, request).await
    }

    /// Returns a client that does not sign, for requests that must succeed even if the signing key has been
    /// revoked.
    pub fn without_signer(&self) -> Self {
        Self { signer: None, ..self.clone() }
    }

    /// Returns the configured agent id, or else this machine's default one.
    pub fn agent_id(&self) -> String {
        self.config.identity.agent_id.clone().unwrap_or_else(|| default_agent(&self.config, None))
    }

    /// Returns a client that signs every write with the agent's private key on this machine.
    pub async fn with_signer(&self) -> anyhow::Result<Self> {
        if self.signer.is_some() {
            return Ok(self.clone());
        }
        // The agent id is sent explicitly to a daemon, whose default would be based on its own machine's
        // name.
        let mut client = if matches!(self.backend, Backend::Remote(_)) {
            self.with_agent_id(Some(self.agent_id()))
        } else {
            self.clone()
        };
        let identity = client.call(WHOAMI, NoInput {}).await?;
        if identity.credential == Credential::OperatorToken {
            let advice = "issue the agent a key with `keys create --principal NAME`, and `login` with that";
            return Err(
                Error::forbidden(format!("the operator's token cannot sign for an agent; {advice}")).into()
            );
        }
        let tenant = identity.tenant;
        let agent_id = identity.principal;
        let key = KeyFiles::new(&self.config)?.private(&agent_id)?;
        client.signer = Some(Arc::new(RequestSigner { tenant, agent_id, key }));
        Ok(client)
    }

    /// Runs an operation. An operation that attests is signed if the configured agent has a private key on
    /// this machine. `mcp_client` is the name by which the MCP host identified itself.
    pub async fn call_op(&self, op: &Op, input: Object, mcp_client: Option<&str>) -> Result<Reply> {
        let has_a_key =
            |name: &String| KeyFiles::new(&self.config).is_ok_and(|files| files.has_private(name));
        if op.authoring == Some(Authoring::Attests)
            && self.signer.is_none()
            && self.config.identity.agent_id.iter().any(has_a_key)
        {
            let signing =
                self.with_signer().await.map_err(|cause| attestation::failed(format!("{cause:#}")))?;
            return signing.prepare_and_send(op, input, mcp_client).await;
        }
        self.prepare_and_send(op, input, mcp_client).await
    }

    /// Does the parts of a request that depend on this machine, and sends it. It supplies the project and
    /// time zone, and reads or writes a skill's folder, which the daemon cannot reach.
    async fn prepare_and_send(&self, op: &Op, mut input: Object, mcp_client: Option<&str>) -> Result<Reply> {
        // Unless a root is configured, a person may name any folder, but an MCP call is confined to the
        // working folder. A model may be following instructions injected into a text that it read.
        let configured = self.config.folders.skills_import_root.clone();
        let is_a_model = self.surface == Surface::Mcp;
        let root = SkillsRoot(configured.or(is_a_model.then(|| ".".into())));
        if op.is(SKILL_REGISTER) || op.is(SKILL_EXPORT) {
            op.apply_aliases_and_defaults(&mut input, self.surface);
        }
        if op.is(SKILL_REGISTER) {
            root.inline_folder(&mut input)?;
        }
        let target = if op.is(SKILL_EXPORT) { take_path(&mut input, "target_folder")? } else { None };
        Box::pin(self.supply_project(op, &mut input)).await?;
        // Bare dates are expanded to times in this machine's zone before signing, because a signature covers
        // the time exactly as it is written.
        for write in writes_in(op, &mut input).into_iter().filter(|write| !write.contains_key("signature")) {
            for (_, time) in
                write.iter_mut().filter(|(field, _)| matches!(field.as_str(), "created_at" | "expires_at"))
            {
                if let Some((start, _)) = time.as_str().and_then(|date| Zone::system().day(date)) {
                    *time = start.to_string().into();
                }
            }
        }
        if op.has_field(TIMEZONE) {
            apply_defaults(&mut input, [(TIMEZONE.to_owned(), Zone::system().name().into())]);
        }
        let mut answer = self.sign_and_send(op, input, mcp_client).await?;
        let root = if is_a_model { root } else { SkillsRoot(None) };
        target.iter().try_for_each(|folder| root.write_export(folder, &mut answer.body))?;
        Ok(answer)
    }

    /// Signs the input if this client has a signer, and runs the operation on the local store or the daemon.
    async fn sign_and_send(&self, op: &Op, mut input: Object, mcp_client: Option<&str>) -> Result<Reply> {
        let name = self.config.identity.agent_id.as_deref();
        let user_id = self.config.identity.user_id.as_deref();
        let capability = self.config.capabilities.token.as_deref();
        // The MCP host's name is ignored when it would change the identity of a signing client, because the
        // identity must match the key.
        let mcp_client = mcp_client.filter(|_| self.is_logged_in || self.signer.is_none());
        let agent = name.map_or_else(|| default_agent(&self.config, mcp_client), Into::into);
        if let Some(tenant) = &self.config.tenant {
            input.entry(TENANT).or_insert_with(|| tenant.as_str().into());
        }

        // This surface's defaults are filled in here, because a daemon would apply those of REST.
        op.apply_aliases_and_defaults(&mut input, self.surface);
        self.sign(op, &mut input)?;
        let local_call = |input| LocalCall {
            operation: op.name.to_owned(),
            input,
            surface: self.surface,
            agent_id: name.map(Into::into),
            user_id: user_id.map(Into::into),
            capability: capability.map(Into::into),
            mcp_client: mcp_client.map(Into::into),
        };
        match &self.backend {
            Backend::Local(app) => local_call(input).run(app).await,
            Backend::Resident(resident) => resident.call(&local_call(input)).await,
            Backend::Remote(remote) => {
                let name = if self.is_logged_in { Some(agent.as_str()) } else { name };
                remote
                    .call(
                        op,
                        input,
                        [
                            ("x-agent-id", name),
                            ("x-user-id", user_id),
                            ("x-ai-memory-capability", capability),
                        ],
                    )
                    .await
                    .map(Reply::from_json)
            }
        }
    }

    fn sign(&self, op: &Op, input: &mut Object) -> Result<()> {
        let Some(signer) = self.signer.as_ref().filter(|_| op.writes()) else { return Ok(()) };
        let operation = if op.rows.is_some() { STORE.name } else { op.name };
        writes_in(op, input).into_iter().try_for_each(|write| signer.sign(operation, write))
    }
}

/// Returns the individual writes in an input: the rows of a bulk operation, or else the input itself.
fn writes_in<'a>(op: &Op, input: &'a mut Object) -> Vec<&'a mut Object> {
    let Some(field) = op.rows else { return vec![input] };
    let rows = input.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten();
    rows.filter_map(Value::as_object_mut).collect()
}

/// Serialises a request. An absent field is left out, so that the operation's default applies.
pub fn to_input(request: &impl Serialize) -> Result<Object> {
    let mut input = into_object(serde_json::to_value(request)?);
    input.retain(|_, value| !value.is_null());
    Ok(input)
}

fn decode<I, O: DeserializeOwned>(id: OpId<I, O>, reply: Reply) -> Result<Reply<O>> {
    if let Some(held) = &reply.held {
        let message = format!("the change waits for approval as {}: {}", held.pending_id, held.reason);
        return Err(Error::new(Code::ApprovalRequired, message).with(PENDING_ID, held.pending_id.as_str()));
    }
    reply.try_map(|body| decode_response(id, &body))
}

/// The detail of an error that names the request which now waits for approval.
const PENDING_ID: &str = "pending_id";

/// Whether [`Client::call`] failed only because the request now waits for approval.
pub fn is_held(error: &Error) -> bool {
    error.details.contains_key(PENDING_ID)
}

pub fn decode_response<I, O: DeserializeOwned>(id: OpId<I, O>, body: &Value) -> Result<O> {
    O::deserialize(body).map_err(|cause| {
        let problem =
            format!("cannot read the answer to `{}` ({cause}); is the daemon of another version?", id.name);
        Error::new(Code::Internal, problem)
    })
}
