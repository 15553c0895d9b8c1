//! Assigns each git repository one project, which all of its clones then find.
//!
//! A client sends digests that identify its repository, and candidate names. A claim stores one record under
//! each digest and one under the name, so the first repository to claim a name keeps it. The records are
//! private, and only a caller with the same digest can find them.

use std::collections::HashMap;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Scope, rules};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{NewRecord, Project, Record, RecordLabel, derive_id, retry_on_conflict};

const MAX_NAMES: usize = 8;
const NAME_KIND: &str = "name";

/// The lookup key of a claim: the kind of key, and a digest or a name.
type ClaimKey<'a> = (&'static str, &'a str);

pub const REPOSITORY_FIND: OpId<RepositoryKeys, RepositoryProject> = OpId::new("repository_find");
pub const REPOSITORY_CLAIM: OpId<RepositoryKeys, RepositoryProject> = OpId::new("repository_claim");

pub fn ops() -> Vec<Op> {
    let example = json!({ "root_commit": "5f1c9b", "remote": "a07e42", "names": ["api", "acme-api"] });
    vec![
        Op::new(REPOSITORY_FIND, Access::Read, "Find the project of a git repository", find)
            .route(Method::Post, "/repositories/find")
            .example(example.clone()),
        Op::new(REPOSITORY_CLAIM, Access::Write, "Give a git repository its project for good", claim)
            .route(Method::Post, "/repositories/claim")
            .authoring(Authoring::Edits)
            .example(example),
    ]
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RepositoryKeys {
    /// A digest unique to this clone, used when the first commit is unknown.
    pub clone: Option<String>,
    /// A digest of the repository's first commit id, which forks share.
    pub root_commit: Option<String>,
    /// A digest of the address of the repository's remote.
    pub remote: Option<String>,
    /// Candidate namespaces, best first. The last must be unique to this repository.
    pub names: Vec<String>,
    /// The project that this clone already uses, and keeps.
    pub known_as: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RepositoryProject {
    pub project: String,
    /// Whether the project's name is claimed. If false, another repository may still claim the name.
    pub is_claimed: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Claim {}

impl RecordLabel for Claim {
    const KIND: &str = "repository";
    const PRIORITY: u8 = 8;

    fn bucket(&self) -> &str {
        ""
    }
}

/// Maps each key to the id of its claim record.
async fn record_ids<'a>(
    ctx: &RequestContext,
    keys: Vec<ClaimKey<'a>>,
) -> Result<HashMap<ClaimKey<'a>, String>> {
    let id_of = |parts: &[&str]| derive_id(ctx.caller.tenant, Claim::KIND, parts);
    let mut ids = Vec::from_iter(keys.iter().map(|(kind, key)| id_of(&[kind, key])));
    // A deleted record's id can never be reused, so a new id is derived from it until one is found that has
    // not been deleted.
    loop {
        let origins = revisions::origins(&mut ctx.read().await?, &ids).await?;
        if !origins.values().any(|origin| origin.is_deleted) {
            return Ok(keys.into_iter().zip(ids).collect());
        }
        for id in ids.iter_mut().filter(|id| origins.get(*id).is_some_and(|origin| origin.is_deleted)) {
            *id = id_of(&["after", id]);
        }
    }
}

impl RepositoryKeys {
    /// Returns the keys of the clone, the first commit and the remote, in that order.
    fn claim_keys(&self) -> [Option<ClaimKey<'_>>; 3] {
        [("clone", &self.clone), ("root_commit", &self.root_commit), ("remote", &self.remote)]
            .map(|(kind, key)| Some((kind, key.as_deref()?)))
    }

    /// Whether to follow a claim that was found by the remote's address. Anyone can guess an address, so
    /// another principal's claim must not be able to send the caller to a project of that principal's
    /// choosing.
    fn trusts(&self, ctx: &RequestContext, claim: &Record<Claim>) -> bool {
        let project = claim.project().0;
        let caller = &ctx.caller;
        caller.counts_as_own(&claim.memory)
            || self.names.iter().any(|name| name.eq_ignore_ascii_case(&project))
            || caller.acl.members_of(&project).iter().any(|member| **member == *caller.principal)
    }

    async fn resolve_project(&self, ctx: &RequestContext) -> Result<RepositoryProject> {
        rules::at_most("names", self.names.len(), MAX_NAMES)?;
        let last = self.names.last().ok_or_else(|| Error::invalid("names", "must not be empty"))?;
        self.names.iter().try_for_each(|name| Project::parse("names", name.clone()).map(drop))?;
        if let Some(project) = self.known_as.clone() {
            return Ok(RepositoryProject {
                project: Project::parse("known_as", project)?.0,
                is_claimed: true,
            });
        }

        let names = self.names.iter().map(|name| (NAME_KIND, name.as_str()));
        let id_of = record_ids(ctx, self.claim_keys().into_iter().flatten().chain(names).collect()).await?;
        let ids = Vec::from_iter(id_of.values().cloned());
        let found = memories::load(&mut ctx.read().await?, &ids)
            .await?
            .into_iter()
            .filter_map(Record::<Claim>::from_memory);
        let claims = HashMap::<_, _>::from_iter(found.map(|claim| (claim.memory.id.clone(), claim)));
        let [of_clone, of_commit, of_remote] = self.claim_keys().map(|key| claims.get(&id_of[&key?]));
        let of_remote = of_remote.filter(|claim| self.trusts(ctx, claim));
        Ok(match of_clone.or(of_commit).or(of_remote) {
            Some(claim) => RepositoryProject { project: claim.project().0, is_claimed: true },
            None => {
                let free =
                    self.names.iter().find(|name| !claims.contains_key(&id_of[&(NAME_KIND, name.as_str())]));
                RepositoryProject { project: free.unwrap_or(last).clone(), is_claimed: false }
            }
        })
    }
}

async fn find(ctx: RequestContext, keys: RepositoryKeys) -> Result<RepositoryProject> {
    keys.resolve_project(&ctx).await
}

async fn claim(ctx: RequestContext, keys: RepositoryKeys) -> Result<RepositoryProject> {
    let authorship = Authorship::verify_whole_request(&ctx).await?;
    retry_on_conflict(|| async {
        let RepositoryProject { project, is_claimed } = keys.resolve_project(&ctx).await?;
        let [of_clone, of_commit, of_remote] = keys.claim_keys();
        // A build server makes a new clone for each job, so the clone's own key is recorded only if the
        // repository has no other key.
        let of_clone = of_clone.filter(|_| of_commit.is_none() && of_remote.is_none());
        let of_name = (NAME_KIND, project.as_str());
        let wanted = [of_clone, of_commit, of_remote, Some(of_name)].into_iter().flatten();
        let id_of = record_ids(&ctx, wanted.collect()).await?;
        let mut ids = Vec::from_iter(id_of.values().cloned());
        let known = revisions::origins(&mut ctx.read().await?, &ids).await?;
        let is_taken_meanwhile = !is_claimed && keys.names.last() != Some(&project);
        if is_taken_meanwhile && known.contains_key(&id_of[&of_name]) {
            return Err(Error::conflict("another repository has just claimed this name"));
        }
        ids.retain(|id| !known.contains_key(id));

        let claimed_project = Project(project.clone());
        let mut change_set = ChangeSet::default();
        for id in ids {
            let title = "repository";
            let scope = Scope::Private;
            let new = NewRecord {
                id,
                project: &claimed_project,
                scope,
                title,
                content: title,
                label: Claim {},
                expires_at: None,
            };
            change_set.create(&ctx.caller, new.draft(&ctx, &authorship)?);
        }
        if !change_set.changes.is_empty() {
            change_set.commit(&ctx).await?;
        }
        Ok(RepositoryProject { project, is_claimed: true })
    })
    .await
}
