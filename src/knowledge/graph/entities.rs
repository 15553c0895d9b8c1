//! An entity is a long-lived memory that stands for a person, a system or a thing, under all its names.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::secrets::Screen;
use ai_memory_core::model::{Family, Memory, Object, Scope, Time, members, rules};
use ai_memory_engine::app::{Call, Input, Method, Op};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::{Alteration, MemoryChange};
use ai_memory_engine::write::draft::Draft;
use ai_memory_engine::write::patch::Patch;
use ai_memory_engine::{embedding, write};
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::{Access, framed};
use ai_memory_store::tables::memories::{self, name_key, title_key};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

const MAX_ALIASES: usize = 100;
const MAX_ALIAS_BYTES: usize = 512;
/// Each rival that gets in between costs one.
const MAX_ATTEMPTS: usize = 16;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("entity_register", Access::Write, "Name a person, system or thing, or give it more aliases", register)
            .route(Method::Post, "/entities")
            .created()
            .or_status(200, |answer| answer["created"] == false)
            .authoring(Authoring::Edits)
            .holdable()
            .tool(Family::Graph)
            .command("entity-register", &[])
            .says("{canonical_name} is the entity {entity_id}")
            .example(json!({ "canonical_name": "PostgreSQL", "namespace": "shop/billing", "aliases": ["pg", "Postgres"] })),
        Op::new("entity_get_by_alias", Access::Read, "Find an entity by any of its names, in any case", by_alias)
            .reads_a_project()
.route(Method::Get, "/entities/by_alias")
            .tool(Family::Graph)
            .command("entity-get-by-alias", &[])
            .example(json!({ "alias": "pg" })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct NewEntity {
    /// Its main name, which is its title.
    canonical_name: String,
    /// Where it belongs.
    namespace: String,
    /// Its other names. They are added to those that it has.
    #[serde(default)]
    aliases: Vec<String>,
    /// Any JSON object, which is merged into its metadata.
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: Object,
    /// For a new one, as for any memory.
    scope: Option<Scope>,
    /// Who is writing.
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
struct EntityRegistered {
    #[serde(flatten)]
    entity: Entity,
    created: bool,
}

async fn register(mut call: Call, entity: NewEntity) -> Result<EntityRegistered> {
    call.caller = call.caller.acting_as(&call.app.config, "agent_id", entity.agent_id.as_deref())?;
    rules::text("canonical_name", &entity.canonical_name, MAX_ALIAS_BYTES)?;
    rules::at_most("aliases", entity.aliases.len(), MAX_ALIASES)?;
    entity.aliases.iter().try_for_each(|alias| rules::text("aliases", alias, MAX_ALIAS_BYTES))?;
    let (authorship, mut attempts) = (Authorship::of_composition(&call, "entity_register").await?, 1);
    loop {
        match entity.merge(&call, authorship.clone()).await {
            Err(error) if error.code == Code::VersionConflict && attempts < MAX_ATTEMPTS => attempts += 1,
            outcome => return outcome,
        }
    }
}

impl NewEntity {
    /// Fails with a version conflict if another request got in between.
    async fn merge(&self, call: &Call, authorship: Authorship) -> Result<EntityRegistered> {
        let (name, caller) = (self.canonical_name.trim(), &call.caller);
        let query = caller.viewer().restrict(memories::live(memories::select(), Time::now()));
        let query = query.push(" AND title_key = ?").bind(title_key(&self.namespace, name));
        let holders = call.read().await?.map(query, memories::decode).await?;
        let holder = holders
            .into_iter()
            .max_by_key(|it| (it.fields().is_an_entity(), caller.may_change(it), it.updated_at));
        let created = holder.is_none();
        let change = match holder {
            None => {
                let mut write = self.wording(name, &Object::new(), [].into_iter())?;
                write.extend(members(json!({ "title": name, "namespace": self.namespace, "tier": "long", "kind": "entity", "scope": self.scope })));
                MemoryChange::create(caller, Draft::composed(call, write.into(), authorship)?)
            }
            Some(other) if !other.fields().is_an_entity() => {
                let message =
                    format!("a memory that is no entity has the title `{name}` in `{}`", self.namespace);
                return Err(Error::conflict(message).with("existing_id", other.id));
            }
            Some(known) => {
                let fields = known.fields();
                let mut wording = self.wording(name, &fields.metadata, fields.aliases())?;
                if wording["metadata"].as_object() == Some(&fields.metadata) {
                    return Ok(EntityRegistered { entity: known.into(), created });
                }
                // A text that someone has written is theirs.
                wording.retain(|field, _| {
                    field != "content" || fields.content == text_of(name, fields.aliases())
                });
                let mut patch = Patch::decode(&wording)?;
                patch.check(&mut Screen::new(call.app.config.storage.secret_screen_mode))?;
                MemoryChange::alter_unchanged(
                    caller,
                    &known,
                    Alteration::edit(patch, authorship, call.app.config.ttl),
                )
            }
        };
        let outraced = |error: Error| {
            if created && error.code == Code::Conflict {
                Error { code: Code::VersionConflict, ..error }
            } else {
                error
            }
        };
        let memory = write::commit(call, change).await.map_err(outraced)?.memory;
        embedding::after_write(call, &memory).await;
        Ok(EntityRegistered { entity: memory.into(), created })
    }

    /// Its content and metadata, with what it had before.
    fn wording<'a>(
        &'a self,
        name: &str,
        metadata: &Object,
        known: impl Iterator<Item = &'a str>,
    ) -> Result<Object> {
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
        let own = members(json!({ "kind": "entity", "aliases": aliases }));
        let metadata: Value = metadata.clone().into_iter().chain(self.metadata.clone()).chain(own).collect();
        Ok(members(json!({ "content": text_of(name, aliases.into_iter()), "metadata": metadata })))
    }
}

/// So that recall finds it by any name.
fn text_of<'a>(name: &str, aliases: impl Iterator<Item = &'a str>) -> String {
    match Vec::from_iter(aliases).join(", ") {
        none if none.is_empty() => name.to_owned(),
        aliases => format!("{name}, also known as {aliases}"),
    }
}

#[derive(Deserialize, ToSchema)]
struct Alias {
    /// One of its names.
    alias: String,
    /// Without it, the newest entity of that name is given.
    namespace: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct EntityFound {
    found: bool,
    #[serde(flatten)]
    entity: Entity,
}

async fn by_alias(call: Call, Alias { alias, namespace }: Alias) -> Result<EntityFound> {
    rules::text("alias", &alias, MAX_ALIAS_BYTES)?;
    // By itself, the inner query fits the index of entities.
    let query = memories::select().push(" AND id IN (SELECT id FROM memories WHERE tenant_id = @tenant AND names IS NOT NULL AND replace(names, ?, '') <> names)");
    let query =
        call.caller.viewer().restrict(memories::live(query.bind(framed(&[name_key(&alias)])), Time::now()));
    let project = call.project.iter().filter(|_| namespace.is_none());
    let query = project.fold(query, |query, project| memories::seen_from(query, project));
    let query = query.and_if("(namespace || '') = ?", namespace);
    let found = call
        .read()
        .await?
        .map(query.push(" ORDER BY created_at DESC, id LIMIT 1"), memories::decode)
        .await?
        .pop();
    Ok(EntityFound { found: found.is_some(), entity: found.map(Into::into).unwrap_or_default() })
}
