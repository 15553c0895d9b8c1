//! The `get_taxonomy` operation, which shows the namespaces as a tree.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, covers, rules};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext};
use ai_memory_engine::ops::stats::{NamespaceCount, count_by_namespace};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MAX_DEPTH: usize = 8;
const MAX_NAMESPACES: usize = 10_000;

pub const GET_TAXONOMY: OpId<TaxonomyRequest, TaxonomyResponse> = OpId::new("get_taxonomy");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            GET_TAXONOMY,
            Access::Read,
            "Show the namespaces as a tree, with how many memories each has",
            taxonomy,
        )
        .route(Method::Get, "/taxonomy")
        .for_users()
        .aliases(&[("prefix", "namespace_prefix"), ("root", "namespace_prefix")])
        .tool(Family::Graph)
        .command("taxonomy", &[]),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct TaxonomyRequest {
    /// Only this namespace and those below it.
    namespace_prefix: Option<String>,
    /// How many namespace levels to show. The default and maximum are 8.
    depth: Option<usize>,
    /// The most namespaces to return, largest first. The default is 1000, and the maximum 10,000.
    limit: Option<usize>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct TaxonomyNode {
    pub namespace: String,
    /// The last segment of the namespace's path.
    pub name: String,
    /// How many memories are in this namespace, excluding those below it.
    pub count: i64,
    pub subtree_count: i64,
    #[schema(no_recursion)]
    pub children: Vec<TaxonomyNode>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TaxonomyResponse {
    pub tree: TaxonomyNode,
    /// The total number of memories, including those in namespaces that `limit` left out.
    pub total_count: i64,
    pub truncated: bool,
}

async fn taxonomy(ctx: RequestContext, request: TaxonomyRequest) -> Result<TaxonomyResponse> {
    let prefix = request.namespace_prefix.as_deref().unwrap_or_default().trim_end_matches('/');
    if !prefix.is_empty() {
        rules::namespace("namespace_prefix", prefix)?;
    }
    let mut counts = count_by_namespace(&ctx, memories::live).await?;
    counts.retain(|counted| covers(prefix, &counted.namespace));
    let total_count = counts.iter().map(|counted| counted.count).sum();
    let limit = request.limit.unwrap_or(1000).min(MAX_NAMESPACES);
    let truncated = counts.len() > limit;
    counts.truncate(limit);
    counts.sort_by(|one, other| one.namespace.split('/').cmp(other.namespace.split('/')));
    let mut tree = TaxonomyNode::new(prefix);
    for counted in counts.iter() {
        tree.add(counted, request.depth.unwrap_or(MAX_DEPTH));
    }
    Ok(TaxonomyResponse { tree, total_count, truncated })
}

impl TaxonomyNode {
    fn new(namespace: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            name: namespace.rsplit('/').next().unwrap_or_default().to_owned(),
            ..Self::default()
        }
    }

    /// Adds a namespace's count to this subtree, creating up to `levels` levels of nodes. Namespaces must be
    /// added in sorted order.
    fn add(&mut self, counted: &NamespaceCount, levels: usize) {
        self.subtree_count += counted.count;
        let below = counted.namespace[self.namespace.len()..].trim_start_matches('/');
        if below.is_empty() {
            self.count += counted.count;
        } else if levels > 0 {
            let beyond = below.find('/').map_or(0, |end| below.len() - end);
            let child = &counted.namespace[..counted.namespace.len() - beyond];
            if self.children.last().is_none_or(|last| last.namespace != child) {
                self.children.push(Self::new(child));
            }
            if let Some(child) = self.children.last_mut() {
                child.add(counted, levels - 1);
            }
        }
    }
}
