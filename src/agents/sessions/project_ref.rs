//! Input fields that say which project a request is about, and which folder an agent works in.

use ai_memory_core::error::Result;
use ai_memory_core::model::{
    SESSION_NAMESPACE_SUFFIX, Scope, Tier, is_session_namespace, levels_below, rules, secrets,
};
use ai_memory_engine::app::RequestContext;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The input field in which our clients send their folder's path within the project.
pub const FOLDER_FIELD: &str = "folder";
/// What precedes the name of a linked worktree in such a path.
pub const WORKTREE_MARK: &str = " in worktree ";
const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
pub struct ProjectRef {
    /// The project's namespace. The default is this checkout's project.
    pub project: Option<String>,
    /// A parent namespace, prefixed to the project's name.
    pub workspace: Option<String>,
    #[schema(ignore)]
    pub checkout: Option<String>,
}

impl ProjectRef {
    pub fn named(project: &str) -> Self {
        Self { project: Some(project.to_owned()), ..Self::default() }
    }

    /// Returns the named project, or else the checkout's, or else the configured default. A `workspace` is
    /// put before its name.
    pub fn resolve(&self, ctx: &RequestContext) -> Result<Project> {
        let [project, workspace, checkout] = [&self.project, &self.workspace, &self.checkout]
            .map(|name| name.as_deref().filter(|name| !name.is_empty()));
        let name = project.or(checkout).unwrap_or(ctx.app.config.storage.namespace());
        Project::parse(
            "project",
            workspace.map_or_else(|| name.to_owned(), |workspace| format!("{workspace}/{name}")),
        )
    }
}

/// A project, identified by its namespace.
#[derive(Clone)]
pub struct Project(pub String);

impl Project {
    pub fn parse(field: &str, name: String) -> Result<Self> {
        rules::require(
            !is_session_namespace(&name),
            field,
            format_args!("must not end in `{SESSION_NAMESPACE_SUFFIX}`"),
        )?;
        let project = Self(name);
        rules::namespace(field, &project.session_namespace())?;
        Ok(project)
    }

    /// Returns the project of a namespace, by removing any `/_sessions` suffix.
    pub fn from_namespace(namespace: &str) -> Self {
        Self(namespace.strip_suffix(SESSION_NAMESPACE_SUFFIX).unwrap_or(namespace).to_owned())
    }

    /// The namespace that holds the project's session records.
    pub fn session_namespace(&self) -> String {
        format!("{}{SESSION_NAMESPACE_SUFFIX}", self.0)
    }

    /// The namespaces that a list of the project's notes or pages covers.
    pub fn listed_namespaces<'a>(&'a self, ctx: &'a RequestContext) -> Vec<&'a str> {
        let default = ctx.is_outside_a_project.then(|| ctx.app.config.storage.namespace());
        [self.0.as_str()].into_iter().chain(default).collect()
    }

    /// The tier that `store` would give a memory here.
    pub fn default_tier(&self, ctx: &RequestContext) -> Tier {
        ctx.caller.acl.default_tier(&self.0)
    }

    /// Returns the scope for a new page or record. It is the project's default scope, unless `is_private` is
    /// set or the caller may not share in the project.
    pub fn scope(&self, ctx: &RequestContext, is_private: bool) -> Scope {
        let project = ctx.caller.acl.projects_containing(&self.0).next();
        let is_shared = !is_private && ctx.caller.require_can_contribute(&self.0).is_ok();
        project.filter(|_| is_shared).map_or(Scope::Private, |project| project.settings.default_scope)
    }
}

/// Who may read what is captured from a session or a workstream.
#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct Sharing {
    /// Share what is captured, including prompts and tool output, with the project's other members.
    #[serde(default)]
    pub shared: bool,
    /// Keep what is captured private. Overrides `shared`.
    #[serde(default)]
    pub private: bool,
}

impl Sharing {
    pub fn is_private(&self) -> bool {
        self.private || !self.shared
    }
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Whereabouts)]
pub struct WorkingDir {
    /// The working directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// The working directory, starting at the repository's name, so that the path is the same on every
    /// machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(ignore)]
    pub folder: Option<String>,
}

impl WorkingDir {
    pub fn validated(self) -> Result<Self> {
        let check = |field, path: Option<String>| {
            let path = path.filter(|path| !path.is_empty());
            path.iter().try_for_each(|path| rules::text(field, path, MAX_PATH_BYTES))?;
            Ok::<_, ai_memory_core::error::Error>(path.map(|path| secrets::sanitize(&path)))
        };
        Ok(Self { cwd: check("cwd", self.cwd)?, folder: check(FOLDER_FIELD, self.folder)? })
    }

    /// Whether `other` is this folder or lies below it. If the two have no path that can be compared, they
    /// are taken to match.
    pub fn contains(&self, other: &Self) -> bool {
        let plain = |path: &String| path.replace('\\', "/").trim_end_matches('/').to_owned();
        // A worktree may lie inside its main checkout, whose handoffs are still not meant for it.
        let worktree = |place: &Self| {
            Some(place.folder.as_ref()?.split_once(WORKTREE_MARK)?.1.split('/').next()?.to_owned())
        };
        if self.folder.is_some() && other.folder.is_some() && worktree(self) != worktree(other) {
            return false;
        }
        let pairs = [(&self.cwd, &other.cwd), (&self.folder, &other.folder)];
        let mut known =
            pairs.into_iter().filter_map(|(own, other)| own.as_ref().zip(other.as_ref())).peekable();
        known.peek().is_none() || known.any(|(own, other)| levels_below(&plain(other), &plain(own)).is_some())
    }
}
