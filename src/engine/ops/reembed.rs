//! Migrates a tenant to another embedding model while the old one keeps serving.
//!
//! The vectors in the database are the only record of progress, so the migration can be interrupted after any
//! step.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Family, rules};
use ai_memory_ml::inference::ModelState;
use ai_memory_store::auth::Access;
use ai_memory_store::tables::vectors::{DropOtherSpaces, SetEmbedderChoice};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::app::{Method, Op, OpId, RequestContext};
use crate::embedding::{self, TenantEmbedder};

const DEFAULT_BATCH: usize = 128;
const MAX_BATCH: usize = 1024;
const DROPPED_PER_STEP: usize = 1024;

pub const REEMBED: OpId<ReembedRequest, ReembedResponse> = OpId::new("reembed");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            REEMBED,
            Access::Admin,
            "Embed what lacks vectors, or change the model. Call until `done`",
            reembed,
        )
        .route(Method::Post, "/reembed")
        .tool(Family::Other)
        .command("reembed", &[])
        .example(json!({ "dry_run": true })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct ReembedRequest {
    /// The embedding model to switch to (operator only). The default is the target of an unfinished switch,
    /// or else the current model.
    model: Option<String>,
    /// How many memories one call embeds. The default is 128, and the maximum 1024.
    batch: Option<usize>,
    /// Count the memories that need embedding, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct ReembedResponse {
    /// The target embedding model. Absent in the keyword tier.
    pub model: Option<String>,
    /// The model that answers recalls now.
    pub serving: Option<String>,
    /// How many memories this call embedded.
    pub embedded: usize,
    /// How many memories still need embedding. Absent while the model is loading.
    pub remaining: Option<usize>,
    /// Whether the work is finished, so that no further call is needed.
    pub done: bool,
    pub dry_run: bool,
}

async fn reembed(ctx: RequestContext, input: ReembedRequest) -> Result<ReembedResponse> {
    let app = &*ctx.app;
    let tenant = ctx.caller.tenant;
    let dry_run = input.dry_run;
    let batch = input.batch.unwrap_or(DEFAULT_BATCH);
    rules::require((1..=MAX_BATCH).contains(&batch), "batch", format_args!("must be from 1 to {MAX_BATCH}"))?;
    let asked = input.model.filter(|model| !model.trim().is_empty());
    asked.iter().try_for_each(|model| rules::text("model", model, 1024))?;
    let Some(mut choice) = embedding::load_model_choice(app, tenant).await? else {
        return if dry_run {
            Ok(ReembedResponse { done: true, dry_run, ..ReembedResponse::default() })
        } else {
            Err(Error::conflict("the keyword tier has no embedder; use the semantic tier"))
        };
    };
    let model =
        asked.map_or_else(|| choice.target().to_owned(), |model| app.config.embeddings.full_name(&model));
    let is_in_use = model == choice.serving || model == choice.target();
    if !is_in_use {
        // Only the operator may add a model, because it uses disk and CPU that all tenants share.
        ctx.caller.require(Access::Operator)?;
    }
    let mut answer = ReembedResponse {
        model: Some(model.clone()),
        serving: Some(choice.serving.clone()),
        dry_run,
        ..ReembedResponse::default()
    };
    let unavailable = || {
        let problem =
            app.models.embedder(&model).problem().unwrap_or_else(|| "the log has the cause".to_owned());
        if !is_in_use {
            app.models.unload(&model);
        }
        Error::in_field(Code::Unavailable, "model", format_args!("{model} is unavailable: {problem}"))
    };
    let Some(embedding) = TenantEmbedder::for_model(app, tenant, &model).await else {
        let is_loading = app.models.embedder(&model).state() == ModelState::Loading;
        return if is_loading { Ok(answer) } else { Err(unavailable()) };
    };
    if dry_run {
        return Ok(ReembedResponse { remaining: Some(embedding.backlog_len().await?), done: true, ..answer });
    }

    // Once this choice is committed, the background job embeds with both models, so new writes cannot outrun
    // the migration.
    let from = choice.clone();
    choice.next = Some(model.clone()).filter(|model| *model != choice.serving);
    ctx.commit(SetEmbedderChoice { from, to: choice.clone() }).await?;
    answer.embedded = embedding.embed_backlog(batch).await?.ok_or_else(unavailable)?;
    let remaining = embedding.backlog_len().await?;
    answer.remaining = Some(remaining);
    // A short batch means that the backlog is done. Anything left was written during this step, and the
    // background job will embed it.
    if answer.embedded < batch && remaining < batch {
        let from = choice.clone();
        choice.serving = model.clone();
        choice.next = None;
        answer.serving = Some(model);
        ctx.commit(SetEmbedderChoice { from, to: choice.clone() }).await?;
        let dropped =
            ctx.commit(DropOtherSpaces { choice, space: embedding.space(), limit: DROPPED_PER_STEP }).await?;
        answer.done = dropped < DROPPED_PER_STEP;
    }
    Ok(answer)
}
