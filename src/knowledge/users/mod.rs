//! Memory for an application's end users. Their turns and facts are ordinary memories that have a `user_id`.

pub mod context;
pub mod data;
mod facts;
pub mod messages;
mod rendering;

pub mod tokens;

use ai_memory_core::error::Result;
use ai_memory_core::model::{DOCUMENT_FAMILY_PREFIX, Memory, TURN_FAMILY_PREFIX, Time, UserScope};
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::recall::supersession;
use ai_memory_engine::write::same_title;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const FACT_FAMILY: &str = "user_fact";
/// How many of a user's newest facts describe them, and can be replaced. Recall finds older ones too.
const MAX_FACTS: usize = 1000;
const EXAMPLE_USER: &str = "ana@example.com";

/// The dispatcher narrows the caller to this user before the operation runs.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct UserParams {
    /// Any text that your application knows the user by.
    pub user_id: String,
}

impl UserParams {
    /// Restricts a query to this user's memories that the caller may read.
    fn restrict(&self, ctx: &RequestContext, query: Sql) -> Sql {
        ctx.caller.viewer().with_users(UserScope::Only(self.user_id.clone())).restrict(query)
    }

    /// Loads what is known about the user: every memory of theirs that is neither a turn nor part of a document.
    async fn load_facts(&self, ctx: &RequestContext, namespace: Option<&str>) -> Result<KnownFacts> {
        let mut query = self.restrict(ctx, memories::live(memories::select(), Time::now()));
        for prefix in [TURN_FAMILY_PREFIX, DOCUMENT_FAMILY_PREFIX] {
            query = query
                .push(" AND substr(COALESCE(family, ''), 1, CAST(? AS INTEGER)) <> ?")
                .bind(prefix.len())
                .bind(prefix);
        }
        let query = query.and_if("namespace = ?", namespace).push(" ORDER BY updated_at DESC LIMIT ?");
        let mut all = ctx.read().await?.map(query.bind(MAX_FACTS), memories::decode).await?;
        all.retain(|memory| !memory.fields().is_a_turn());
        all.sort_by_key(|memory| std::cmp::Reverse(memory.recency()));
        let successors = supersession::successors_of(ctx, &all).await?;
        let retitled = same_title::outdated_ids(all.iter());
        let (outdated, current) =
            all.into_iter().partition(|it| successors.contains_key(&it.id) || retitled.contains(&it.id));
        Ok(KnownFacts { current, outdated })
    }
}

/// A user's facts, newest first.
struct KnownFacts {
    current: Vec<Memory>,
    outdated: Vec<Memory>,
}
