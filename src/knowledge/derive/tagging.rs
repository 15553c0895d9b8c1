//! Has the LLM suggest tags and a kind for a text.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::rules::{self, MAX_TAGS};
use ai_memory_core::model::{Family, Fields, Kind};
use ai_memory_engine::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext};
use ai_memory_engine::assistant::{self, Assistant, Prompt, gist, gist_of};
use ai_memory_engine::lookup::{MemoryIdParams, find_live};
use ai_memory_engine::write;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_store::auth::Access;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

/// The metadata key that lists the tags which the LLM added. It is also the journal action for adding them.
pub(crate) const AUTO_TAGS: &str = "auto_tags";
const MAX_NEW_TAGS: usize = 5;
const MAX_TAG_BYTES: usize = 48;

pub const AUTO_TAG: OpId<MemoryIdParams, AutoTagResponse> = OpId::new("auto_tag");
pub const SUGGEST_TAGS: OpId<SuggestTagsRequest, SuggestTagsResponse> = OpId::new("suggest_tags");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(AUTO_TAG, Access::Write, "Have the LLM add tags to a memory", auto_tag)
            .route(Method::Post, "/memories/{id}/auto_tag")
            .for_users()
            .holdable()
            .tool(Family::Power)
            .command("auto-tag", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
        Op::new(SUGGEST_TAGS, Access::Read, "Have the LLM suggest tags, and change nothing", suggest_tags)
            .excluding(&[("memory_id", &["title", "content"])])
            .route(Method::Post, "/auto_tag")
            .command("suggest-tags", &[])
            .example(json!({ "memory_id": EXAMPLE_ID })),
    ]
}

pub(crate) async fn suggest(
    assistant: &Assistant<'_>,
    role: &'static str,
    data: Value,
) -> Result<Vec<String>> {
    #[derive(Deserialize, ToSchema)]
    struct Reply {
        #[schema(max_items = 5)]
        tags: Vec<String>,
    }
    let request = r#"Give 3 to 5 short tags for its topics, as {"tags": ["..."]}."#;
    let Reply { tags } = assistant.ask(Prompt { task: "auto_tag", role, data, request }).await?;
    // A tag must not contain a comma, because commas separate tags on the command line.
    let plain = |tag: &String| {
        let words =
            tag.split(|c: char| c.is_whitespace() || matches!(c, ',' | '#')).filter(|word| !word.is_empty());
        Vec::from_iter(words).join("-").to_lowercase()
    };
    let mut tags = assistant::clean_list(tags.iter().map(plain).collect());
    tags.retain(|tag| tag.len() <= MAX_TAG_BYTES && !tag.contains("[redacted:"));
    tags.truncate(MAX_NEW_TAGS);
    Ok(tags)
}

pub(crate) const TAGGING_ROLE: &str = "You file notes.";

pub(crate) async fn classify(assistant: &Assistant<'_>, role: &'static str, data: Value) -> Result<Kind> {
    #[derive(Deserialize, ToSchema)]
    struct Reply {
        kind: String,
    }
    let request = r#"Say which of these it is: decision, instruction, event, concept, relation, claim or observation. Reply as {"kind": "..."}."#;
    let Reply { kind } = assistant.ask(Prompt { task: "classify", role, data, request }).await?;
    Ok(kind.trim().to_lowercase().parse().unwrap_or_default())
}

/// Adds the tags that are new and fit within the limit, and returns them.
pub(crate) fn add_tags(fields: &mut Fields, mut tags: Vec<String>) -> Vec<String> {
    tags.retain(|tag| !fields.tags.iter().any(|own| own.eq_ignore_ascii_case(tag)));
    tags.truncate(MAX_TAGS.saturating_sub(fields.tags.len()));
    fields.tags.extend(tags.clone());
    for tag in tags.iter() {
        crate::add_to_metadata_list(fields, AUTO_TAGS, tag);
    }
    tags
}

#[derive(Serialize, ToSchema)]
pub struct AutoTagResponse {
    id: String,
    new_tags: Vec<String>,
    all_tags: Vec<String>,
}

async fn auto_tag(ctx: RequestContext, target: MemoryIdParams) -> Result<AutoTagResponse> {
    let memory = target.find_live(&ctx).await?;
    if !ctx.caller.may_change(&memory) {
        return Err(Error::forbidden(format!("you may read memory `{}`, but not tag it", memory.id)));
    }
    let tags = suggest(&Assistant::required(&ctx)?, TAGGING_ROLE, gist(&memory)).await?;
    let mut new_tags = Vec::new();
    let tag = |fields: &mut Fields| new_tags = add_tags(fields, tags);
    let change = MemoryChange::amend(&ctx.caller, &memory, AUTO_TAGS, Authorship::unsigned(), tag);
    let all_tags = write::commit(&ctx, change).await?.memory.state.fields.tags;
    Ok(AutoTagResponse { id: memory.id, new_tags, all_tags })
}

#[derive(Deserialize, ToSchema)]
pub struct SuggestTagsRequest {
    /// The id of the memory to suggest tags for. Alternatively, give `title` and `content`.
    memory_id: Option<String>,
    /// The title of a text that is not stored.
    title: Option<String>,
    /// A text that is not stored.
    content: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct SuggestTagsResponse {
    tags: Vec<String>,
    memory_id: Option<String>,
}

async fn suggest_tags(
    ctx: RequestContext,
    SuggestTagsRequest { memory_id, title, content }: SuggestTagsRequest,
) -> Result<SuggestTagsResponse> {
    let (memory_id, note) = match (memory_id, content) {
        (Some(id), _) => {
            find_live(&ctx, "memory_id", &id).await.map(|it| (Some(it.id.clone()), gist(&it)))?
        }
        (None, Some(content)) => {
            rules::content(&content)?;
            title.iter().try_for_each(|title| rules::title(title))?;
            (None, gist_of(&title.unwrap_or_default(), &content))
        }
        (None, None) => return Err(Error::invalid("memory_id", "is required, unless `content` is given")),
    };
    Ok(SuggestTagsResponse {
        tags: suggest(&Assistant::required(&ctx)?, TAGGING_ROLE, note).await?,
        memory_id,
    })
}
