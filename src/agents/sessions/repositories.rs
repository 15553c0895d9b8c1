//! Gives each git repository one project, which all of its clones find.
//!
//! A client sends digests of what identifies its repository, and the names that it would like. A claim stores a
//! record under each digest and one under the name, so the first repository to want a name keeps it. The records
//! are private, and are found only by one who has the same digest.

use std::collections::HashMap;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Scope, rules};
use ai_memory_engine::app::{Call, Method, Op};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{Label, NewRecord, Project, Record, id_from, until_it_lands};

const MAX_NAMES: usize = 8;
const NAME: &str = "name";

/// What a claim is found by: a sort, and a digest or a name.
type Key<'a> = (&'static str, &'a str);

pub fn ops() -> Vec<Op> {
    let example = json!({ "root_commit": "5f1c9b", "remote": "a07e42", "names": ["api", "acme-api"] });
    vec![
        Op::new("repository_find", Access::Read, "Find the project of a git repository", find)
            .route(Method::Post, "/repositories/find")
            .example(example.clone()),
        Op::new("repository_claim", Access::Write, "Give a git repository its project for good", claim)
            .route(Method::Post, "/repositories/claim")
            .authoring(Authoring::Edits)
            .example(example),
    ]
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RepositoryKeys {
    /// A digest that only this clone has, for one whose first commit is not known.
    pub clone: Option<String>,
    /// A digest of the id of its first commit, which forks share.
    pub root_commit: Option<String>,
    /// A digest of the address of its remote.
    pub remote: Option<String>,
    /// The namespaces that it may have, the best first. The last must be its own.
    pub names: Vec<String>,
    /// The project that this clone has had so far, and keeps.
    pub known_as: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RepositoryProject {
    pub project: String,
    /// If not, another repository may still claim this name.
    pub is_claimed: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Claim {}

impl Label for Claim {
    const SORT: &str = "repository";
    const PRIORITY: u8 = 8;

    fn shelf(&self) -> &str {
        ""
    }
}

/// The id of the record of each key, which is given after its sort.
async fn record_ids<'a>(call: &Call, keys: Vec<Key<'a>>) -> Result<HashMap<Key<'a>, String>> {
    let id_of = |parts: &[&str]| id_from(call.caller.tenant, Claim::SORT, parts);
    let mut ids = Vec::from_iter(keys.iter().map(|(sort, key)| id_of(&[sort, key])));
    // A deleted record's id can never be used again, so the next claim takes one that follows from it.
    loop {
        let origins = revisions::origins(&mut call.read().await?, &ids).await?;
        if !origins.values().any(|origin| origin.is_deleted) {
            return Ok(keys.into_iter().zip(ids).collect());
        }
        for id in ids.iter_mut().filter(|id| origins.get(*id).is_some_and(|origin| origin.is_deleted)) {
            *id = id_of(&["after", id]);
        }
    }
}

impl RepositoryKeys {
    /// Those of its clone, its first commit and its remote.
    fn keys(&self) -> [Option<Key<'_>>; 3] {
        [("clone", &self.clone), ("root_commit", &self.root_commit), ("remote", &self.remote)]
            .map(|(sort, key)| Some((sort, key.as_deref()?)))
    }

    /// Anyone can guess an address, so another's claim on one must not lead to a project of their choosing.
    fn trusts(&self, call: &Call, claim: &Record<Claim>) -> bool {
        let (project, caller) = (claim.project().0, &call.caller);
        caller.counts_as_own(&claim.memory)
            || self.names.iter().any(|name| name.eq_ignore_ascii_case(&project))
            || caller.roster.members_of(&project).iter().any(|member| **member == *caller.principal)
    }

    async fn project(&self, call: &Call) -> Result<RepositoryProject> {
        rules::at_most("names", self.names.len(), MAX_NAMES)?;
        let last = self.names.last().ok_or_else(|| Error::invalid("names", "must not be empty"))?;
        self.names.iter().try_for_each(|name| Project::named("names", name.clone()).map(drop))?;
        if let Some(project) = self.known_as.clone() {
            return Ok(RepositoryProject {
                project: Project::named("known_as", project)?.0,
                is_claimed: true,
            });
        }

        let names = self.names.iter().map(|name| (NAME, name.as_str()));
        let id_of = record_ids(call, self.keys().into_iter().flatten().chain(names).collect()).await?;
        let ids = Vec::from_iter(id_of.values().cloned());
        let found =
            memories::load(&mut call.read().await?, &ids).await?.into_iter().filter_map(Record::<Claim>::of);
        let claims = HashMap::<_, _>::from_iter(found.map(|claim| (claim.memory.id.clone(), claim)));
        let [of_clone, of_commit, of_remote] = self.keys().map(|key| claims.get(&id_of[&key?]));
        let of_remote = of_remote.filter(|claim| self.trusts(call, claim));
        Ok(match of_clone.or(of_commit).or(of_remote) {
            Some(claim) => RepositoryProject { project: claim.project().0, is_claimed: true },
            None => {
                let free =
                    self.names.iter().find(|name| !claims.contains_key(&id_of[&(NAME, name.as_str())]));
                RepositoryProject { project: free.unwrap_or(last).clone(), is_claimed: false }
            }
        })
    }
}

async fn find(call: Call, keys: RepositoryKeys) -> Result<RepositoryProject> {
    keys.project(&call).await
}

async fn claim(call: Call, keys: RepositoryKeys) -> Result<RepositoryProject> {
    let authorship = Authorship::of_whole_request(&call, "repository_claim").await?;
    until_it_lands(|| async {
        let RepositoryProject { project, is_claimed } = keys.project(&call).await?;
        let [of_clone, of_commit, of_remote] = keys.keys();
        // A build server makes a clone for each job, so a clone gets a record only if it has no other key.
        let of_clone = of_clone.filter(|_| of_commit.is_none() && of_remote.is_none());
        let of_name = (NAME, project.as_str());
        let wanted = [of_clone, of_commit, of_remote, Some(of_name)].into_iter().flatten();
        let id_of = record_ids(&call, wanted.collect()).await?;
        let mut ids = Vec::from_iter(id_of.values().cloned());
        let known = revisions::origins(&mut call.read().await?, &ids).await?;
        let is_taken_meanwhile = !is_claimed && keys.names.last() != Some(&project);
        if is_taken_meanwhile && known.contains_key(&id_of[&of_name]) {
            return Err(Error::conflict("another repository has just claimed this name"));
        }
        ids.retain(|id| !known.contains_key(id));

        let (place, mut bundle) = (Project(project.clone()), Bundle::default());
        for id in ids {
            let (title, scope) = ("repository", Scope::Private);
            let new = NewRecord {
                id,
                project: &place,
                scope,
                title,
                content: title,
                label: Claim {},
                expires_at: None,
            };
            bundle.create(&call.caller, new.draft(&call, &authorship)?);
        }
        if !bundle.changes.is_empty() {
            bundle.commit(&call).await?;
        }
        Ok(RepositoryProject { project, is_claimed: true })
    })
    .await
}
