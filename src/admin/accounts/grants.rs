use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Grant, rules};
use ai_memory_engine::app::{Call, Decree, Method, Nothing, Op, With};
use ai_memory_engine::ops::sharing::Permitting;
use ai_memory_store::acl::grants;
use ai_memory_store::acl::principals::Principal;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::Commit;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::principals::{Named, is_new};

/// Each is a condition in every query of its holder.
pub(crate) const MAX_PER_PRINCIPAL: usize = 200;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "grant_add",
            Access::Admin,
            "Open a namespace to a principal, and confine it to its grants",
            add,
        )
        .route(Method::Post, "/grants")
        .created()
        .command("grants add", &["principal", "namespace"])
        .says("{principal} may {permission} in {namespace}, and is confined to its grants and projects")
        .example(json!({ "principal": "scribe", "namespace": "shop", "permission": "write" })),
        Op::new(
            "grant_remove",
            Access::Admin,
            "Take a namespace grant back. The principal stays confined",
            remove,
        )
        .route(Method::Delete, "/grants")
        .command("grants remove", &["principal", "namespace"])
        .says("{principal} may no longer {permission} in {namespace}")
        .example(json!({ "principal": "scribe", "namespace": "shop" })),
        Op::new("grant_list", Access::Admin, "List the namespace grants", list)
            .route(Method::Get, "/grants")
            .command("grants list", &[]),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Prefix {
    /// The namespace, with all below it.
    namespace: String,
}

#[derive(Clone, Serialize, ToSchema)]
#[schema(as = NamespaceGrant)]
struct Held {
    principal: String,
    #[serde(flatten)]
    grant: Grant,
}

#[derive(Serialize, ToSchema)]
struct Granted {
    #[serde(flatten)]
    held: Held,
    /// Whether nobody had this name before.
    is_new_principal: bool,
}

async fn add(call: Call, input: With<Named, With<Prefix, Permitting>>) -> Result<Granted> {
    let With(named, With(Prefix { namespace }, Permitting { permission })) = input;
    rules::namespace("namespace", &namespace)?;
    let principal = named.check()?;
    let is_new_principal = is_new(&call, &principal).await?;
    Ok(Granted {
        held: call.decide(Held { principal, grant: Grant { namespace, permission } }).await?,
        is_new_principal,
    })
}

impl Decree for Held {
    type Outcome = Self;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Self> {
        let Self { principal: id, grant: Grant { namespace, permission } } = self;
        let others =
            caller.roster.rights_of(id).grants.iter().filter(|held| held.namespace != *namespace).count();
        rules::require(
            others < MAX_PER_PRINCIPAL,
            "principal",
            format_args!("may have {MAX_PER_PRINCIPAL} grants"),
        )?;
        // A flag of its own, so that removing the last grant does not open everything.
        let mut principal = Principal::find_or_new(commit, id).await?;
        if !std::mem::replace(&mut principal.standing.confined, true) {
            principal.put(commit, &caller.principal, "settle").await?;
        }
        grants::put(commit, &caller.principal, id, namespace, Some(*permission)).await?;
        Ok(self.clone())
    }
}

async fn remove(call: Call, With(named, Prefix { namespace }): With<Named, Prefix>) -> Result<Held> {
    call.decide(Remove { principal: named.check()?, namespace }).await
}

struct Remove {
    principal: String,
    namespace: String,
}

impl Decree for Remove {
    type Outcome = Held;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Held> {
        let Self { principal, namespace } = self;
        let held = caller.roster.rights_of(principal).grants.iter().find(|held| held.namespace == *namespace);
        let grant = held
            .cloned()
            .ok_or_else(|| Error::not_found(format_args!("grant of `{namespace}` to `{principal}`")))?;
        grants::put(commit, &caller.principal, principal, namespace, None).await?;
        Ok(Held { principal: principal.clone(), grant })
    }
}

#[derive(Serialize, ToSchema)]
struct Grants {
    grants: Vec<Held>,
    count: usize,
}

async fn list(call: Call, _: Nothing) -> Result<Grants> {
    let all = grants::all(&mut call.read().await?).await?;
    Ok(Grants {
        count: all.len(),
        grants: all.into_iter().map(|(principal, grant)| Held { principal, grant }).collect(),
    })
}
