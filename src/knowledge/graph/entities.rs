//! Entities: long-lived memories that represent a person, system or thing, and can be found by any of its
//! aliases.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::secrets::SecretScreen;
use ai_memory_core::model::{Family, Kind, Memory, Object, Scope, Tier, Time, into_object, rules};
use ai_memory_engine::app::{Method, Op, OpId, Reply, RequestContext};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::{Alteration, MemoryChange};
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use ai_memory_engine::write::patch::MemoryPatch;
use ai_memory_engine::{embedding, write};
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::{Access, delimited};
use ai_memory_store::tables::memories::{self, name_key, title_key};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

const MAX_ALIASES: usize = 100;
const MAX_ALIAS_BYTES: usize = 512;
/// The most attempts to register an entity. Each concurrent write to the same entity costs one.
const MAX_ATTEMPTS: usize = 16;

pub const ENTITY_REGISTER: OpId<EntityRegisterRequest, EntityRegisterResponse> = OpId::new("entity_register");
pub const ENTITY_GET_BY_ALIAS: OpId<EntityByAliasRequest, EntityByAliasResponse> =
    OpId::new("entity_get_by_alias");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(ENTITY_REGISTER, Access::Write, "Name a person, system or thing, or give it more aliases", register)
            .route(Method::Post, "/entities")
            .for_users()
            .created()
            .or_status(200)
            .authoring(Authoring::Edits)
            .holdable()
            .tool(Family::Graph)
            .command("entity-register", &[])
            .prints("{canonical_name} is the entity {entity_id}")
            .example(json!({ "canonical_name": "PostgreSQL", "namespace": "shop/billing", "aliases": ["pg", "Postgres"] })),
        Op::new(ENTITY_GET_BY_ALIAS, Access::Read, "Find an entity by any of its names, in any case", by_alias)
            .reads_a_project()
            .route(Method::Get, "/entities/by_alias")
            .for_users()
            .tool(Family::Graph)
            .command("entity-get-by-alias", &[])
            .example(json!({ "alias": "pg" })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct EntityRegisterRequest {
    /// The entity's main name, which becomes its title.
    canonical_name: String,
    /// The entity's namespace.
    namespace: String,
    /// Other names for the entity, which are added to its existing aliases.
    #[serde(default)]
    aliases: Vec<String>,
    /// A JSON object to merge into the entity's metadata.
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: Object,
    /// The scope of a new entity, as for any memory.
    scope: Option<Scope>,
    /// The id of the calling agent.
    agent_id: Option<String>,
}

#[derive(Default, Serialize, ToSchema)]
struct Entity {
    entity_id: Option<String>,
    canonical_name: Option<String>,
    namespace: Option<String>,
    aliases: Vec<String>,
}

impl From<Memory> for Entity {
    fn from(Memory { id, state, .. }: Memory) -> Self {
        let aliases = state.fields.aliases().map(Into::into).collect();
        Self {
            entity_id: Some(id),
            canonical_name: Some(state.fields.title),
            namespace: Some(state.fields.namespace),
            aliases,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct EntityRegisterResponse {
    #[serde(flatten)]
    entity: Entity,
    created: bool,
}

async fn register(
    mut ctx: RequestContext,
    entity: EntityRegisterRequest,
) -> Result<Reply<EntityRegisterResponse>> {
    ctx.caller = ctx.caller.acting_as(&ctx.app.config, "agent_id", entity.agent_id.as_deref())?;
    rules::text("canonical_name", &entity.canonical_name, MAX_ALIAS_BYTES)?;
    rules::at_most("aliases", entity.aliases.len(), MAX_ALIASES)?;
    entity.aliases.iter().try_for_each(|alias| rules::text("aliases", alias, MAX_ALIAS_BYTES))?;
    let authorship = Authorship::verify_composed(&ctx).await?;
    let mut attempts = 1;
    loop {
        match entity.upsert(&ctx, authorship.clone()).await {
            Err(error) if error.code == Code::VersionConflict && attempts < MAX_ATTEMPTS => attempts += 1,
            outcome => {
                return outcome.map(|response| Reply::with_other_status_if(!response.created, response));
            }
        }
    }
}

impl EntityRegisterRequest {
    /// Creates the entity, or adds the aliases and metadata to the existing one. Fails with a version
    /// conflict if a concurrent request wrote it first.
    async fn upsert(&self, ctx: &RequestContext, authorship: Authorship) -> Result<EntityRegisterResponse> {
        let name = self.canonical_name.trim();
        let caller = &ctx.caller;
        let query = caller.viewer().restrict(memories::live(memories::select(), Time::now()));
        let query = query.push(" AND title_key = ?").bind(title_key(caller.user_id(), &self.namespace, name));
        let holders = ctx.read().await?.map(query, memories::decode).await?;
        let holder = holders
            .into_iter()
            .max_by_key(|it| (it.fields().is_an_entity(), caller.may_change(it), it.updated_at));
        let created = holder.is_none();
        let change = match holder {
            None => {
                let (content, metadata) = self.content_and_metadata(name, &Object::new(), [].into_iter())?;
                let request = StoreRequest {
                    title: Some(name.to_owned()),
                    content,
                    namespace: Some(self.namespace.clone()),
                    tier: Some(Tier::Long),
                    kind: Some(Kind::Entity),
                    scope: self.scope,
                    metadata,
                    ..StoreRequest::default()
                };
                MemoryChange::create(caller, Draft::from_request(ctx, request, authorship)?)
            }
            Some(other) if !other.fields().is_an_entity() => {
                let message =
                    format!("a memory that is no entity has the title `{name}` in `{}`", self.namespace);
                return Err(Error::conflict(message).with("existing_id", other.id));
            }
            Some(known) => {
                let fields = known.fields();
                let (content, metadata) =
                    self.content_and_metadata(name, &fields.metadata, fields.aliases())?;
                if metadata == fields.metadata {
                    return Ok(EntityRegisterResponse { entity: known.into(), created });
                }
                // Replace the content only if it is still the generated text, so that text which someone
                // wrote is kept.
                let has_default_content = fields.content == default_content(name, fields.aliases());
                let mut patch = MemoryPatch {
                    content: has_default_content.then_some(content),
                    metadata: Some(metadata),
                    ..MemoryPatch::default()
                };
                patch
                    .validate_and_screen(&mut SecretScreen::new(ctx.app.config.storage.secret_screen_mode))?;
                MemoryChange::alter_if_unchanged(
                    caller,
                    &known,
                    Alteration::edit(patch, authorship, ctx.app.config.ttl),
                )
            }
        };
        let as_version_conflict = |error: Error| {
            if created && error.code == Code::Conflict {
                Error { code: Code::VersionConflict, ..error }
            } else {
                error
            }
        };
        let memory = write::commit(ctx, change).await.map_err(as_version_conflict)?.memory;
        embedding::embed_after_write(ctx, &memory).await;
        Ok(EntityRegisterResponse { entity: memory.into(), created })
    }

    /// Builds the entity's `content` and `metadata`, by merging the request into its existing metadata and
    /// aliases.
    fn content_and_metadata<'a>(
        &'a self,
        name: &str,
        metadata: &Object,
        known: impl Iterator<Item = &'a str>,
    ) -> Result<(String, Object)> {
        let mut aliases: Vec<&str> = Vec::new();
        for alias in known.chain(self.aliases.iter().map(|alias| alias.trim())) {
            if aliases.iter().all(|other| name_key(other) != name_key(alias)) {
                aliases.push(alias);
            }
        }
        rules::require(
            aliases.len() <= MAX_ALIASES,
            "aliases",
            format_args!("an entity may have {MAX_ALIASES}"),
        )?;
        let own = into_object(json!({ "kind": "entity", "aliases": aliases }));
        let metadata = metadata.clone().into_iter().chain(self.metadata.clone()).chain(own).collect();
        Ok((default_content(name, aliases.into_iter()), metadata))
    }
}

/// The generated content of an entity. It lists every alias, so that a recall finds the entity by any of
/// them.
fn default_content<'a>(name: &str, aliases: impl Iterator<Item = &'a str>) -> String {
    match Vec::from_iter(aliases).join(", ") {
        none if none.is_empty() => name.to_owned(),
        aliases => format!("{name}, also known as {aliases}"),
    }
}

#[derive(Deserialize, ToSchema)]
pub struct EntityByAliasRequest {
    /// Any of the entity's names.
    alias: String,
    /// The namespace to search. Without it, the newest entity with that name is returned.
    namespace: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct EntityByAliasResponse {
    found: bool,
    #[serde(flatten)]
    entity: Entity,
}

async fn by_alias(
    ctx: RequestContext,
    EntityByAliasRequest { alias, namespace }: EntityByAliasRequest,
) -> Result<EntityByAliasResponse> {
    rules::text("alias", &alias, MAX_ALIAS_BYTES)?;
    // The alias match is in a subquery of its own, so that the database can use the index of entities.
    let query = memories::select().push(" AND id IN (SELECT id FROM memories WHERE tenant_id = @tenant AND names IS NOT NULL AND replace(names, ?, '') <> names)");
    let query =
        ctx.caller.viewer().restrict(memories::live(query.bind(delimited(&[name_key(&alias)])), Time::now()));
    let project = ctx.project.iter().filter(|_| namespace.is_none());
    let query = project.fold(query, |query, project| memories::in_project_view(query, project));
    let query = query.and_if("(namespace || '') = ?", namespace);
    let found = ctx
        .read()
        .await?
        .map(query.push(" ORDER BY created_at DESC, id LIMIT 1"), memories::decode)
        .await?
        .pop();
    Ok(EntityByAliasResponse { found: found.is_some(), entity: found.map(Into::into).unwrap_or_default() })
}
