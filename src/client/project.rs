//! Tells each operation which project its client works in, so that the CLI, the hooks and MCP agree.

use ai_memory_agents::sessions::FOLDER;
use ai_memory_agents::sessions::repositories::RepositoryProject;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::files;
use ai_memory_core::model::{Object, fill_in, members};
use ai_memory_engine::app::{ALL_PROJECTS, CHECKOUT, Op};
use ai_memory_store::auth::Surface;
use serde_json::{Value, json};

use crate::workstation::checkout::Checkout;
use crate::{Client, writes_in};

fn names_a_project(input: &Object) -> bool {
    ["namespace", "project"].iter().any(|field| input.get(*field).is_some_and(|name| !name.is_null()))
}

impl Client {
    /// `claims` is for a write, after which the repository keeps this project whatever becomes of its remote.
    pub async fn project_of(&self, checkout: &Checkout, claims: bool) -> Result<String> {
        let Some(repository) = checkout.repository.as_ref().filter(|_| checkout.chosen_namespace.is_none())
        else {
            return Ok(checkout.known_project().unwrap_or_default());
        };
        if let Some(project) = repository.settled_project() {
            return Ok(project);
        }
        let keys = repository.keys();
        let ask = async |name: &str| {
            let answer = self.transmit(ai_memory_catalog::op(name), members(json!(keys)), None).await?;
            Ok::<RepositoryProject, Error>(serde_json::from_value(answer)?)
        };
        // A clone that has a project tells the store of its first commit at once, so that other clones find it.
        let claims = claims || keys.known_as.is_some();
        // One who may not write there, or is over a quota, can still read.
        let claimed = if claims { ask("repository_claim").await.ok() } else { None };
        let project = match (claimed, &keys.known_as) {
            (Some(claimed), _) => {
                repository.remember(&claimed.project, &keys);
                claimed.project
            }
            (None, Some(known)) => known.clone(),
            (None, None) => ask("repository_find").await?.project,
        };
        Ok(project)
    }

    pub(crate) async fn supply_project(&self, op: &Op, input: &mut Object) -> Result<()> {
        let claims = op.writes() && input.get("dry_run") != Some(&Value::Bool(true));
        if op.is_in_a_checkout {
            self.supply_checkout(op, input, claims).await
        } else if op.is_in_a_project {
            self.supply_namespace(op, input, claims).await
        } else if op.reads_a_project && !names_a_project(input) {
            let checkout = self.checkout(None)?;
            if checkout.is_in_a_project() {
                input.insert(CHECKOUT.to_owned(), self.project_of(&checkout, false).await?.into());
            }
            Ok(())
        } else {
            Ok(())
        }
    }

    /// Outside a project, only the CLI names one after its folder, since an MCP host may run anywhere.
    async fn supply_namespace(&self, op: &Op, input: &mut Object, claims: bool) -> Result<()> {
        let mut homeless = writes_in(op, input);
        homeless.retain(|write| !names_a_project(write));
        if homeless.is_empty() {
            return Ok(());
        }
        let checkout = self.checkout(None)?;
        if self.surface == Surface::Cli || checkout.is_in_a_project() || checkout.chosen_namespace.is_some() {
            let namespace = self.project_of(&checkout, claims).await?;
            homeless
                .into_iter()
                .for_each(|write| drop(write.insert("namespace".to_owned(), json!(namespace))));
        }
        Ok(())
    }

    /// Only an agent that works in a folder uses these operations, so any folder has a project for them.
    async fn supply_checkout(&self, op: &Op, input: &mut Object, claims: bool) -> Result<()> {
        let is_named = names_a_project(input);
        if is_named && input.contains_key(FOLDER) {
            return Ok(());
        }
        let checkout = self.checkout(input.get("cwd").and_then(Value::as_str))?;
        if !is_named {
            input.insert(CHECKOUT.to_owned(), self.project_of(&checkout, claims).await?.into());
        }
        input.extend(members(json!({ FOLDER: checkout.folder(), "cwd": checkout.cwd.to_string_lossy() })));
        let names_no_place =
            !is_named && ["scopes", "workspace"].iter().all(|field| !input.contains_key(*field));
        if op.name == "query" && names_no_place && !checkout.is_in_a_project() {
            fill_in(input, members(json!({ "global": true })));
        }
        // A handoff tells of the session, so it is as private as that.
        if op.has_field("shared") && !checkout.narrowed().is_ok_and(|it| !it.capture.private) {
            fill_in(input, members(json!({ "shared": false })));
        }
        Ok(())
    }

    fn checkout(&self, cwd: Option<&str>) -> Result<Checkout> {
        let here = std::env::current_dir().unwrap_or_default();
        let folder = cwd.map_or(here.clone(), |cwd| here.join(files::expand_home(cwd)));
        Checkout::at(&folder, &self.config)
            .map_err(|cause| Error::invalid("namespace", format_args!("{cause:#}")))
    }

    /// Whether a read of this input would leave other projects out.
    pub fn narrows(&self, op: &Op, input: &Object) -> bool {
        op.reads_a_project
            && !names_a_project(input)
            && input.get(ALL_PROJECTS) != Some(&Value::Bool(true))
            && self.checkout(None).is_ok_and(|checkout| checkout.is_in_a_project())
    }
}
