//! Adds the client's current project to each operation's input, so that the CLI, agent hooks and MCP all use
//! the same project.

use ai_memory_agents::notes::editing::NOTE_REMEMBER;
use ai_memory_agents::pages::feedback::{FEEDBACK, PIN_PAGE};
use ai_memory_agents::pages::ops::{DELETE_PAGE, READ_PAGE, ReadPageRequest, WRITE_PAGE};
use ai_memory_agents::pages::query::QUERY;
use ai_memory_agents::sessions::repositories::{REPOSITORY_CLAIM, REPOSITORY_FIND, RepositoryProject};
use ai_memory_agents::sessions::{FOLDER_FIELD, ProjectRef};
use ai_memory_core::error::{Error, Result};
use ai_memory_core::files;
use ai_memory_core::model::{Object, apply_defaults, into_object};
use ai_memory_engine::app::{ALL_PROJECTS, CHECKOUT, OUTSIDE_A_PROJECT, Op, With};
use ai_memory_store::auth::Surface;
use serde_json::{Value, json};

use crate::workstation::checkout::Checkout;
use crate::{Client, writes_in};

fn specifies_project(input: &Object) -> bool {
    ["namespace", "project"].iter().any(|field| input.get(*field).is_some_and(|name| !name.is_null()))
}

impl Client {
    /// Returns a checkout's project, asking the store if necessary. A write sets `should_claim`, after which
    /// the repository keeps this project even if its remote changes.
    pub async fn project_of(&self, checkout: &Checkout, should_claim: bool) -> Result<String> {
        let Some(repository) = checkout.repository.as_ref().filter(|_| checkout.explicit_namespace.is_none())
        else {
            return Ok(checkout.known_project().unwrap_or_default());
        };
        if let Some(project) = repository.fresh_cached_project() {
            return Ok(project);
        }
        let keys = repository.keys();
        let ask = async |id| {
            let reply = self.sign_and_send(ai_memory_catalog::op(id), crate::to_input(&keys)?, None).await?;
            Ok::<RepositoryProject, Error>(crate::decode(id, reply)?.body)
        };
        // A clone that already has a project renews its claim even for a read, so that the store learns of
        // its first commit and other clones can find the project.
        let should_claim = should_claim || keys.known_as.is_some();
        // A failed claim is ignored, so that a caller who may not write there, or is over quota, can still
        // read.
        let claimed = if should_claim { ask(REPOSITORY_CLAIM).await.ok() } else { None };
        let project = match (claimed, &keys.known_as) {
            (Some(claimed), _) => {
                repository.cache_project(&claimed.project, &keys);
                claimed.project
            }
            (None, Some(known)) => known.clone(),
            (None, None) => ask(REPOSITORY_FIND).await?.project,
        };
        Ok(project)
    }

    pub(crate) async fn supply_project(&self, op: &Op, input: &mut Object) -> Result<()> {
        let should_claim = op.writes() && input.get("dry_run") != Some(&Value::Bool(true));
        if op.is_in_a_checkout {
            self.supply_checkout(op, input, should_claim).await
        } else if op.is_in_a_project {
            self.supply_namespace(op, input, should_claim).await
        } else if op.reads_a_project && !specifies_project(input) {
            let checkout = self.checkout(None)?;
            if checkout.is_in_project() {
                input.insert(CHECKOUT.to_owned(), self.project_of(&checkout, false).await?.into());
            }
            Ok(())
        } else {
            Ok(())
        }
    }

    /// Adds the project's namespace to each write that names none. Outside a project, only the CLI falls back
    /// to the folder's name, because an MCP host may be started in any folder.
    async fn supply_namespace(&self, op: &Op, input: &mut Object, should_claim: bool) -> Result<()> {
        let mut without_namespace = writes_in(op, input);
        without_namespace.retain(|write| !specifies_project(write));
        if without_namespace.is_empty() {
            return Ok(());
        }
        let checkout = self.checkout(None)?;
        if self.surface == Surface::Cli || checkout.is_in_project() || checkout.explicit_namespace.is_some() {
            let namespace = self.project_of(&checkout, should_claim).await?;
            for write in without_namespace {
                write.insert("namespace".to_owned(), json!(namespace));
            }
        }
        Ok(())
    }

    /// Adds the project and working folder to the input of a session operation. Only agents that work in a
    /// folder use these operations, so every folder counts as a project here.
    async fn supply_checkout(&self, op: &Op, input: &mut Object, should_claim: bool) -> Result<()> {
        let is_named = specifies_project(input);
        if is_named && input.contains_key(FOLDER_FIELD) {
            return Ok(());
        }
        let checkout = self.checkout(input.get("cwd").and_then(Value::as_str))?;
        if !is_named {
            let project = self.project_of(&checkout, should_claim).await?;
            let is_outside = !checkout.is_in_project() && checkout.explicit_namespace.is_none();
            if is_outside {
                input.insert(OUTSIDE_A_PROJECT.to_owned(), true.into());
            }
            if !(is_outside && self.belongs_in_default_namespace(op, input, &project).await?) {
                input.insert(CHECKOUT.to_owned(), project.into());
            }
        }
        input.extend(into_object(
            json!({ FOLDER_FIELD: checkout.portable_path(), "cwd": checkout.cwd.to_string_lossy() }),
        ));
        let names_no_place =
            !is_named && ["scopes", "workspace"].iter().all(|field| !input.contains_key(*field));
        if op.is(QUERY) && names_no_place && !checkout.is_in_project() {
            apply_defaults(input, into_object(json!({ "global": true })));
        }
        // A handoff describes the session, so it is private by default wherever capture is private.
        if op.has_field("shared") && !checkout.with_capture_overrides().is_ok_and(|it| !it.capture.private) {
            apply_defaults(input, into_object(json!({ "shared": false })));
        }
        Ok(())
    }

    /// Outside a project, `store` writes to the default namespace over MCP, and to the folder's name from the
    /// CLI. New notes and pages do the same. A page that exists in either place is used where it is.
    async fn belongs_in_default_namespace(&self, op: &Op, input: &Object, folder: &str) -> Result<bool> {
        let is_mcp = self.surface == Surface::Mcp;
        let is_about_a_page =
            op.is(WRITE_PAGE) || op.is(READ_PAGE) || op.is(DELETE_PAGE) || op.is(FEEDBACK) || op.is(PIN_PAGE);
        let Some(path) = input.get("path").and_then(Value::as_str).filter(|_| is_about_a_page) else {
            return Ok(is_mcp && op.is(NOTE_REMEMBER));
        };
        if self.has_page(ProjectRef::named(folder), path).await? {
            return Ok(false);
        }
        Ok(is_mcp || self.has_page(ProjectRef::default(), path).await?)
    }

    async fn has_page(&self, project: ProjectRef, path: &str) -> Result<bool> {
        let request = ReadPageRequest { path: Some(path.to_owned()), query: None, max_chars: Some(0) };
        match self
            .sign_and_send(ai_memory_catalog::op(READ_PAGE), crate::to_input(&With(project, request))?, None)
            .await
        {
            Err(error) if error.is_server_error() => Err(error),
            // The operation itself will report any other refusal, such as that of a bad path.
            outcome => Ok(outcome.is_ok()),
        }
    }

    fn checkout(&self, cwd: Option<&str>) -> Result<Checkout> {
        let here = std::env::current_dir().unwrap_or_default();
        let folder = cwd.map_or(here.clone(), |cwd| here.join(files::expand_home(cwd)));
        Checkout::discover(&folder, &self.config)
            .map_err(|cause| Error::invalid("namespace", format_args!("{cause:#}")))
    }

    /// Whether this read would be limited to the current project, leaving out other projects' memories.
    pub fn is_limited_to_project(&self, op: &Op, input: &Object) -> bool {
        op.reads_a_project
            && !specifies_project(input)
            && input.get(ALL_PROJECTS) != Some(&Value::Bool(true))
            && self.checkout(None).is_ok_and(|checkout| checkout.is_in_project())
    }
}
