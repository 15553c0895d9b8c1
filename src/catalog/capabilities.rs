//! Operations that describe this server's features, models and tools, generated from the catalog.

use ai_memory_core::config::{FeatureTier, Profile};
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::Family;
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::embedding::{ModelStatus, Readiness};
use ai_memory_store::auth::Access;
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use utoipa::ToSchema;

use crate::tools::{ToolDefinition, all_tools, listed_tools};

pub const CAPABILITIES: OpId<With<CapabilitiesInput, ProfileInput>, Capabilities> = OpId::new("capabilities");
pub const TOOLS_LIST: OpId<ProfileInput, ToolList> = OpId::new("tools_list");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            CAPABILITIES,
            Access::Read,
            "Say what this server can do, and describe the tools that are not listed",
            capabilities,
        )
        .ignoring(&["accept", "verbose"])
        .route(Method::Get, "/capabilities")
        .for_users()
        .tool(Family::Meta)
        .command("capabilities", &[]),
        Op::new(TOOLS_LIST, Access::Read, "List the MCP tools of a profile", tools_list)
            .route(Method::Get, "/tools/list")
            .for_users(),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct ProfileInput {
    /// Answer for this profile instead of the server's.
    profile: Option<String>,
}

impl ProfileInput {
    fn resolve(&self, ctx: &RequestContext) -> Result<Profile> {
        let parse = |name: &str| name.parse().map_err(|why| Error::invalid("profile", why));
        self.profile.as_deref().map_or_else(|| Ok(ctx.app.config.mcp.profile.clone()), parse)
    }
}

#[derive(Deserialize, ToSchema)]
pub struct CapabilitiesInput {
    /// Describe only this family.
    family: Option<Family>,
    /// With `family`, give each tool's arguments too.
    #[serde(default)]
    include_schema: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum Capabilities {
    Overview(Box<Overview>),
    OneFamily(FamilyTools),
}

#[derive(Serialize, ToSchema)]
pub struct Overview {
    schema_version: &'static str,
    version: &'static str,
    summary: String,
    to_describe_to_user: &'static str,
    /// The feature tier that is actually running.
    tier: FeatureTier,
    profile: String,
    features: Features,
    models: Models,
    tools: Vec<ToolStatus>,
    families: Families,
}

#[derive(Serialize, ToSchema)]
struct Features {
    keyword_search: bool,
    semantic_search: bool,
    hybrid_recall: bool,
    cross_encoder_reranking: bool,
    query_expansion: bool,
    auto_tagging: bool,
    contradiction_analysis: bool,
}

#[derive(Serialize, ToSchema)]
struct Models {
    embedding: Option<String>,
    cross_encoder: Option<String>,
    /// The configured LLM. Being listed here does not mean that the LLM responds.
    llm: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ToolStatus {
    name: String,
    family: Option<Family>,
    /// Whether the active profile lists the tool.
    loaded: bool,
    /// Whether the caller may run the tool, even if the profile does not list it.
    callable_now: bool,
}

#[derive(Serialize, ToSchema)]
struct Families {
    always_on: Vec<String>,
    families: Vec<FamilyStatus>,
}

#[derive(Serialize, ToSchema)]
struct FamilyStatus {
    name: Family,
    loaded: bool,
    tool_count: usize,
    tools: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct FamilyTools {
    family: Family,
    loaded_under_active_profile: bool,
    tools: Vec<NameOrDefinition>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum NameOrDefinition {
    Name(String),
    Definition(ToolDefinition),
}

fn tools_of(family: Family) -> impl Iterator<Item = &'static Op> {
    all_tools().filter(move |op| op.family == Some(family))
}

async fn capabilities(
    ctx: RequestContext,
    With(input, profile_input): With<CapabilitiesInput, ProfileInput>,
) -> Result<Capabilities> {
    let profile = profile_input.resolve(&ctx)?;
    let Some(family) = input.family else {
        return Ok(Capabilities::Overview(overview(&ctx, &profile, Readiness::check(&ctx).await?).into()));
    };
    let describe = |op: &Op| {
        if input.include_schema {
            NameOrDefinition::Definition(ToolDefinition::of(op))
        } else {
            NameOrDefinition::Name(op.tool_name())
        }
    };
    let tools = tools_of(family).map(describe).collect();
    Ok(Capabilities::OneFamily(FamilyTools {
        family,
        loaded_under_active_profile: profile.lists(family),
        tools,
    }))
}

fn overview(ctx: &RequestContext, profile: &Profile, readiness: Readiness) -> Overview {
    let listed: Vec<&str> = listed_tools(profile).map(|op| op.name).collect();
    let status = |op: &Op| ToolStatus {
        name: op.tool_name(),
        family: op.family,
        loaded: listed.contains(&op.name),
        callable_now: ctx.caller.require(op.access).is_ok(),
    };
    let family_status = |family: &Family| {
        let tools: Vec<String> = tools_of(*family).map(Op::tool_name).collect();
        FamilyStatus { name: *family, loaded: profile.lists(*family), tool_count: tools.len(), tools }
    };
    let in_use = |status: ModelStatus| status.is_ready().then_some(status.model).flatten();
    let llm = ctx.app.llm.as_ref().and_then(|llm| llm.client().ok()).map(|client| client.endpoint.name());
    let models =
        Models { embedding: in_use(readiness.embedder), cross_encoder: in_use(readiness.reranker), llm };
    Overview {
        schema_version: "3",
        version: ai_memory_core::VERSION,
        summary: format!(
            "The profile `{profile}` lists {} of {} tools. The rest can be called too; ask again with \
             `family` and `include_schema` for their arguments.",
            listed.len(),
            all_tools().count()
        ),
        to_describe_to_user: "I can store what we learn, and recall, correct or forget it in later sessions.",
        tier: readiness.tier,
        profile: profile.to_string(),
        features: Features {
            keyword_search: true,
            semantic_search: models.embedding.is_some(),
            hybrid_recall: models.embedding.is_some(),
            cross_encoder_reranking: models.cross_encoder.is_some(),
            query_expansion: models.llm.is_some(),
            auto_tagging: models.llm.is_some(),
            contradiction_analysis: models.llm.is_some(),
        },
        models,
        tools: all_tools().map(status).collect(),
        families: Families {
            always_on: vec![crate::op(CAPABILITIES).tool_name()],
            families: Family::VARIANTS.iter().map(family_status).collect(),
        },
    }
}

#[derive(Serialize, ToSchema)]
pub struct ToolList {
    tools: Vec<ToolDefinition>,
}

async fn tools_list(ctx: RequestContext, profile_input: ProfileInput) -> Result<ToolList> {
    Ok(ToolList {
        tools: ToolDefinition::listed(&profile_input.resolve(&ctx)?).map(|(_, tool)| tool).collect(),
    })
}
