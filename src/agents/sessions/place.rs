//! Which project a request is about, and where in it an agent works.

use ai_memory_core::error::Result;
use ai_memory_core::model::{BACKSTAGE, Scope, is_backstage, levels_below, rules, secrets};
use ai_memory_engine::app::Call;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The member of an input in which our clients say where in their project they run.
pub const FOLDER: &str = "folder";
const MAX_PATH_BYTES: usize = 4096;

#[derive(Deserialize, ToSchema)]
pub struct Place {
    /// Its namespace. By default, this checkout's.
    project: Option<String>,
    /// A namespace above the project.
    workspace: Option<String>,
    #[schema(ignore)]
    checkout: Option<String>,
}

impl Place {
    pub fn resolve(&self, call: &Call) -> Result<Project> {
        let [project, workspace, checkout] = [&self.project, &self.workspace, &self.checkout]
            .map(|name| name.as_deref().filter(|name| !name.is_empty()));
        let name = project.or(checkout).unwrap_or(call.app.config.storage.namespace());
        Project::named(
            "project",
            workspace.map_or_else(|| name.to_owned(), |workspace| format!("{workspace}/{name}")),
        )
    }
}

#[derive(Clone)]
pub struct Project(pub String);

impl Project {
    pub fn named(field: &str, name: String) -> Result<Self> {
        rules::require(!is_backstage(&name), field, format_args!("must not end in `{BACKSTAGE}`"))?;
        let project = Self(name);
        rules::namespace(field, &project.backstage()).map(|()| project)
    }

    pub fn behind(backstage: &str) -> Self {
        Self(backstage.strip_suffix(BACKSTAGE).unwrap_or(backstage).to_owned())
    }

    pub fn backstage(&self) -> String {
        format!("{}{BACKSTAGE}", self.0)
    }

    /// The project's default, for one who may share there.
    pub fn scope(&self, call: &Call, is_private: bool) -> Scope {
        let project = call.caller.roster.projects_over(&self.0).next();
        let is_shared = !is_private && call.caller.require_part_in(&self.0).is_ok();
        project.filter(|_| is_shared).map_or(Scope::Private, |project| project.settings.default_scope)
    }
}

/// Who reads what is captured of a session or a workstream.
#[derive(Deserialize, ToSchema)]
pub struct Sharing {
    /// Shows it, with its prompts and tool output, to the project's other members.
    #[serde(default)]
    shared: bool,
    /// Overrules `shared`.
    #[serde(default)]
    private: bool,
}

impl Sharing {
    pub fn is_private(&self) -> bool {
        self.private || !self.shared
    }
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Whereabouts {
    /// The folder that the work is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// The same from the repository's name on, and so alike on every machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(ignore)]
    pub folder: Option<String>,
}

impl Whereabouts {
    pub fn checked(self) -> Result<Self> {
        let check = |field, path: Option<String>| {
            let path = path.filter(|path| !path.is_empty());
            path.iter().try_for_each(|path| rules::text(field, path, MAX_PATH_BYTES))?;
            Ok::<_, ai_memory_core::error::Error>(path.map(|path| secrets::cleaned(&path)))
        };
        Ok(Self { cwd: check("cwd", self.cwd)?, folder: check(FOLDER, self.folder)? })
    }

    /// Whether `other` is here or below. What is nowhere in particular is anywhere.
    pub fn holds(&self, other: &Self) -> bool {
        let plain = |path: &String| path.replace('\\', "/").trim_end_matches('/').to_owned();
        let pairs = [(&self.cwd, &other.cwd), (&self.folder, &other.folder)];
        let mut known =
            pairs.into_iter().filter_map(|(own, other)| own.as_ref().zip(other.as_ref())).peekable();
        known.peek().is_none() || known.any(|(own, other)| levels_below(&plain(other), &plain(own)).is_some())
    }
}
