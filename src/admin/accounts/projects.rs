//! Operations that manage projects: namespaces with members and default settings.

use std::collections::BTreeSet;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, Permission, Scope, Tier, rules};
use ai_memory_engine::app::{Command, Method, NoInput, Op, OpId, RequestContext, With};
use ai_memory_store::acl::grants;
use ai_memory_store::acl::projects::{self, Project, Settings};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::WriteTxn;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::grants::MAX_PER_PRINCIPAL;

const MAX_MEMBERS_PER_CALL: usize = 1000;

pub const PROJECT_CREATE: OpId<
    With<ProjectNameRequest, With<ProjectCreateRequest, ProjectDefaultsParams>>,
    ProjectView,
> = OpId::new("project_create");
pub const PROJECT_UPDATE: OpId<
    With<ProjectNameRequest, With<ProjectUpdateRequest, ProjectDefaultsParams>>,
    ProjectView,
> = OpId::new("project_update");
pub const PROJECT_DELETE: OpId<ProjectNameRequest, ProjectView> = OpId::new("project_delete");
pub const PROJECT_LIST: OpId<NoInput, ProjectListResponse> = OpId::new("project_list");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            PROJECT_CREATE,
            Access::Admin,
            "Give a namespace members, who share what they store there",
            create,
        )
        .route(Method::Post, "/projects")
        .created()
        .command("projects create", &["name"])
        .prints("created the project {name}, with the members: {members}")
        .example(json!({ "name": "shop", "members": ["ana", "bo"] })),
        Op::new(PROJECT_UPDATE, Access::Admin, "Change a project's members or defaults", update)
            .route(Method::Put, "/projects/{name}")
            .command("projects update", &["name"])
            .example(json!({ "name": "shop", "add": ["scribe"] })),
        Op::new(
            PROJECT_DELETE,
            Access::Admin,
            "Dissolve a project. Its memories stay with their owners",
            delete,
        )
        .route(Method::Delete, "/projects/{name}")
        .command("projects delete", &["name"])
        .prints("dissolved the project {name}")
        .example(json!({ "name": "shop" })),
        Op::new(PROJECT_LIST, Access::Read, "List your projects, or for an admin, all", list)
            .route(Method::Get, "/projects")
            .tool(Family::Other)
            .command("projects list", &[]),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct ProjectNameRequest {
    /// The project's namespace. The project includes all namespaces below it.
    name: String,
}

impl ProjectNameRequest {
    fn find(&self, caller: &Caller) -> Option<Settings> {
        let mut all = caller.acl.projects.iter();
        all.find(|project| project.namespace == self.name).map(|project| project.settings)
    }

    fn not_found(&self) -> Error {
        Error::not_found(format_args!("project `{}`", self.name))
    }
}

#[derive(Deserialize, ToSchema)]
pub struct ProjectDefaultsParams {
    /// The default scope of the project's memories. Initially `project`, which means the members.
    default_scope: Option<Scope>,
    /// The default tier of the project's memories. Initially `long`.
    default_tier: Option<Tier>,
    /// Whether every write to the project must be signed, on every surface.
    require_signatures: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
pub struct ProjectCreateRequest {
    /// The principals who are members of the project.
    #[serde(default)]
    members: Vec<String>,
    /// The members with read-only access.
    #[serde(default)]
    readers: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
pub struct ProjectUpdateRequest {
    /// The principals to add as members.
    #[serde(default)]
    add: Vec<String>,
    /// The principals to add as read-only members, or to make read-only.
    #[serde(default)]
    add_readers: Vec<String>,
    /// The principals to remove from the project.
    #[serde(default)]
    remove: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Project)]
pub struct ProjectView {
    pub name: String,
    pub members: Vec<String>,
    /// The members with read-only access.
    pub readers: Vec<String>,
    #[serde(flatten)]
    pub settings: Settings,
}

fn check_members(field: &str, members: &[String]) -> Result<()> {
    rules::require(
        members.len() <= MAX_MEMBERS_PER_CALL,
        field,
        format_args!("may name {MAX_MEMBERS_PER_CALL}"),
    )?;
    members.iter().try_for_each(|member| rules::agent_id(field, member))
}

async fn create(
    ctx: RequestContext,
    input: With<ProjectNameRequest, With<ProjectCreateRequest, ProjectDefaultsParams>>,
) -> Result<ProjectView> {
    let With(project, With(ProjectCreateRequest { members, readers }, defaults)) = input;
    check_members("readers", &readers)?;
    rules::namespace("name", &project.name)?;
    check_members("members", &members)?;
    ctx.execute(SaveProject {
        project,
        defaults,
        membership: ProjectUpdateRequest { add: members, add_readers: readers, remove: Vec::new() },
        is_new: true,
    })
    .await
}

async fn update(
    ctx: RequestContext,
    input: With<ProjectNameRequest, With<ProjectUpdateRequest, ProjectDefaultsParams>>,
) -> Result<ProjectView> {
    let With(project, With(membership, defaults)) = input;
    check_members("add", &membership.add)?;
    check_members("add_readers", &membership.add_readers)?;
    check_members("remove", &membership.remove)?;
    ctx.execute(SaveProject { project, defaults, membership, is_new: false }).await
}

/// Creates or updates a project, with its settings and members.
struct SaveProject {
    project: ProjectNameRequest,
    defaults: ProjectDefaultsParams,
    membership: ProjectUpdateRequest,
    is_new: bool,
}

impl Command for SaveProject {
    type Outcome = ProjectView;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<ProjectView> {
        let Self { project, defaults, membership, is_new } = self;
        let actor = &caller.principal;
        let name = &project.name;
        let old = match (project.find(caller), is_new) {
            (Some(_), true) => {
                return Err(Error::conflict(format!("`{name}` is a project already; use `projects update`")));
            }
            (None, false) => return Err(project.not_found()),
            (old, _) => old,
        };
        let base = old.unwrap_or_default();
        let settings = Settings {
            default_scope: defaults.default_scope.unwrap_or(base.default_scope),
            default_tier: defaults.default_tier.unwrap_or(base.default_tier),
            require_signatures: defaults.require_signatures.unwrap_or(base.require_signatures),
        };
        if old != Some(settings) {
            projects::put(txn, actor, name, Some(settings))?;
        }

        let before = BTreeSet::from_iter(caller.acl.members_of(name));
        let readers_before = BTreeSet::from_iter(caller.acl.readers_of(name));
        if let Some(both) = membership.add.iter().find(|member| membership.add_readers.contains(member)) {
            return Err(Error::invalid(
                "members",
                format_args!("`{both}` is named both to write and only to read"),
            ));
        }
        if let Some(non_member) =
            membership.remove.iter().find(|it| !before.contains(*it) && !readers_before.contains(*it))
        {
            return Err(Error::invalid("remove", format_args!("`{non_member}` is no member of `{name}`")));
        }
        let staying =
            before.iter().chain(&membership.add).filter(|member| !membership.remove.contains(member));
        let after: BTreeSet<String> =
            staying.filter(|member| !membership.add_readers.contains(member)).cloned().collect();
        let readers = readers_before.iter().chain(&membership.add_readers);
        let readers = BTreeSet::from_iter(
            readers.filter(|it| !after.contains(*it) && !membership.remove.contains(it)).cloned(),
        );
        for reader in readers_before.symmetric_difference(&readers) {
            let has_room = readers_before.contains(reader)
                || caller.acl.rights_of(reader).grants.len() < MAX_PER_PRINCIPAL;
            rules::require(
                has_room,
                "readers",
                format_args!("`{reader}` has {MAX_PER_PRINCIPAL} grants already"),
            )?;
            grants::put(txn, actor, reader, name, readers.contains(reader).then_some(Permission::Read))
                .await?;
        }
        for member in before.symmetric_difference(&after) {
            let has_room =
                before.contains(member) || caller.acl.rights_of(member).projects.len() < MAX_PER_PRINCIPAL;
            rules::require(
                has_room,
                "members",
                format_args!("`{member}` is in {MAX_PER_PRINCIPAL} projects already"),
            )?;
            projects::put_member(txn, actor, name, member, after.contains(member)).await?;
        }
        Ok(ProjectView {
            name: name.clone(),
            members: after.into_iter().collect(),
            readers: readers.into_iter().collect(),
            settings,
        })
    }
}

async fn delete(ctx: RequestContext, project: ProjectNameRequest) -> Result<ProjectView> {
    ctx.execute(DeleteProject(project)).await
}

struct DeleteProject(ProjectNameRequest);

impl Command for DeleteProject {
    type Outcome = ProjectView;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<ProjectView> {
        let Self(project) = self;
        let actor = &caller.principal;
        let settings = project.find(caller).ok_or_else(|| project.not_found())?;
        let members = caller.acl.members_of(&project.name);
        for member in &members {
            projects::put_member(txn, actor, &project.name, member, false).await?;
        }
        let readers = caller.acl.readers_of(&project.name);
        for reader in &readers {
            grants::put(txn, actor, reader, &project.name, None).await?;
        }
        projects::put(txn, actor, &project.name, None)?;
        Ok(ProjectView { name: project.name.clone(), members, readers, settings })
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ProjectListResponse {
    pub projects: Vec<ProjectView>,
    pub count: usize,
}

async fn list(RequestContext { caller, .. }: RequestContext, _: NoInput) -> Result<ProjectListResponse> {
    let is_admin = caller.require(Access::Admin).is_ok();
    let is_known = |project: &&Project| is_admin || caller.knows_project(&project.namespace);
    let describe = |Project { namespace, settings }: &Project| ProjectView {
        name: namespace.clone(),
        members: caller.acl.members_of(namespace),
        readers: caller.acl.readers_of(namespace),
        settings: *settings,
    };
    let projects: Vec<_> = caller.acl.projects.iter().filter(is_known).map(describe).collect();
    Ok(ProjectListResponse { count: projects.len(), projects })
}
