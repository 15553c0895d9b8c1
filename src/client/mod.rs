//! Runs operations for the CLI and the stdio MCP server, alike on a local store and on a daemon.

mod remote;

use std::sync::Arc;

use serde_json::Value;

use crate::access::envelope::RequestSigner;
use crate::access::key_files::KeyFiles;
use crate::access::{Caller, Credential, Surface, default_agent};
use crate::app::{App, Op};
use crate::catalog;
use crate::config::Config;
use crate::error::Result;
use crate::model::Object;
use remote::Remote;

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
}

impl Client {
    pub async fn connect(config: Config, surface: Surface) -> anyhow::Result<Self> {
        let store = match &config.url {
            Some(url) => Store::Remote(Remote::new(url, config.api_key.as_deref())?),
            None => Store::Local(App::open(config.clone()).await?),
        };
        Ok(Self { store, config, surface, signer: None })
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

    /// The same store under another name, or under none.
    pub fn named(&self, agent_id: Option<String>) -> Self {
        let mut renamed = self.clone();
        renamed.config.identity.agent_id = agent_id;
        renamed
    }

    /// The name that this client gives, or else the machine's.
    pub fn agent_id(&self) -> String {
        self.config.identity.agent_id.clone().unwrap_or_else(|| default_agent(&self.config, None))
    }

    /// Signs every write with the agent's key on this machine.
    pub async fn signing(&self) -> anyhow::Result<Self> {
        let key = KeyFiles::new(&self.config)?.private(&self.agent_id())?;
        // A daemon must be told the name, since its own machine has another.
        let mut client =
            if self.local().is_some() { self.clone() } else { self.named(Some(self.agent_id())) };
        let identity = client.call(catalog::op("whoami"), Object::new(), None).await?;
        let tenant = serde_json::from_value(identity["tenant"].clone())?;
        let agent_id = serde_json::from_value(identity["principal"].clone())?;
        client.signer = Some(Arc::new(RequestSigner { tenant, agent_id, key }));
        Ok(client)
    }

    /// `mcp_client` is the name that an MCP host gave.
    pub async fn call(&self, op: &Op, mut input: Object, mcp_client: Option<&str>) -> Result<Value> {
        let name = self.config.identity.agent_id.as_deref();
        let mut caller = Caller::new(&self.config, Credential::Local, self.surface, name)?;
        // A signer must stay the one whose key it holds.
        if let Some(mcp_client) = mcp_client.filter(|_| self.signer.is_none()) {
            caller = caller.through_client(&self.config, mcp_client);
        }
        // A daemon would supply the defaults of REST.
        op.complete(&mut input, self.surface, &caller.agent);
        self.sign(op, &mut input)?;
        match &self.store {
            Store::Local(app) => catalog::dispatch(app, caller, op, input).await,
            Store::Remote(remote) => remote.call(op, input, name).await,
        }
    }

    fn sign(&self, op: &Op, input: &mut Object) -> Result<()> {
        let Some(signer) = self.signer.as_ref().filter(|_| op.writes()) else { return Ok(()) };
        match op.rows.and_then(|field| input.get_mut(field)).and_then(Value::as_array_mut) {
            Some(rows) => {
                rows.iter_mut().filter_map(Value::as_object_mut).try_for_each(|row| signer.sign("store", row))
            }
            None => signer.sign(op.name, input),
        }
    }
}
