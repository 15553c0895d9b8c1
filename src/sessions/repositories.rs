//! Gives each git repository one project, which all of its clones find.
//!
//! A client sends digests of what identifies its repository, and the names that it would like. A claim stores a
//! record under each digest and one under the name, so the first repository to want a name keeps it. The records
//! are private, and are found only by one who has the same digest.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{Label, NewRecord, Project, Record, id_from, until_it_lands};
use crate::access::Access;
use crate::access::attestation::Authoring;
use crate::app::{Call, Method, Op};
use crate::error::{Error, Result};
use crate::memory::authorship::Authorship;
use crate::memory::derivation::Bundle;
use crate::model::{Scope, rules};
use crate::records::{memories, revisions};

const MAX_NAMES: usize = 8;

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

fn record_id(call: &Call, sort: &str, key: &str) -> String {
    id_from(call.caller.tenant, Claim::SORT, &[sort, key])
}

impl RepositoryKeys {
    /// The ids of the records of its clone, its first commit and its remote.
    fn record_ids(&self, call: &Call) -> [Option<String>; 3] {
        [("clone", &self.clone), ("root_commit", &self.root_commit), ("remote", &self.remote)]
            .map(|(sort, key)| key.as_ref().map(|key| record_id(call, sort, key)))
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

        let (keys, id_of_name) = (self.record_ids(call), |name: &String| record_id(call, "name", name));
        let ids = Vec::from_iter(keys.iter().flatten().cloned().chain(self.names.iter().map(id_of_name)));
        let found =
            memories::load(&mut call.read().await?, &ids).await?.into_iter().filter_map(Record::<Claim>::of);
        let claims = HashMap::<_, _>::from_iter(found.map(|claim| (claim.memory.id.clone(), claim)));
        let [of_clone, of_commit, of_remote] = keys.map(|id| claims.get(&id?));
        // Anyone can guess an address, so another's claim on one must not lead to a project of their choosing.
        let of_remote = of_remote
            .filter(|it| call.caller.counts_as_own(&it.memory) || self.names.contains(&it.project().0));
        Ok(match of_clone.or(of_commit).or(of_remote) {
            Some(claim) => RepositoryProject { project: claim.project().0, is_claimed: true },
            None => {
                let free = self.names.iter().find(|name| !claims.contains_key(&id_of_name(name)));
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
        let [of_clone, of_commit, of_remote] = keys.record_ids(&call);
        // A build server makes a clone for each job, so a clone gets a record only if it has no other key.
        let of_clone = of_clone.filter(|_| of_commit.is_none() && of_remote.is_none());
        let of_name = record_id(&call, "name", &project);
        let mut ids =
            Vec::from_iter([of_clone, of_commit, of_remote, Some(of_name.clone())].into_iter().flatten());
        let known = revisions::origins(&mut call.read().await?, &ids).await?;
        let is_taken_meanwhile = !is_claimed && keys.names.last() != Some(&project);
        if is_taken_meanwhile && known.get(&of_name).is_some_and(|origin| !origin.is_deleted) {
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
