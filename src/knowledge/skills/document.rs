//! Parses and validates a SKILL.md, and defines how a skill's files are encoded in requests and responses.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Attachment, Object, front_matter, rules};
use ai_memory_core::string_enum;
use ai_memory_engine::app::Input;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

pub const MANIFEST: &str = "SKILL.md";
pub(super) const RESOURCES: &str = "resources/";
pub(super) const PARAMETERS: &str = "parameters_schema";
const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 4096;
const MAX_REFLECTION_SELECTORS: usize = 16;

#[derive(Deserialize, ToSchema)]
pub(super) struct ReflectionSelector {
    pub namespace: String,
    #[serde(default)]
    pub min_depth: u32,
}

/// The keys of a skill's front matter that ai-memory interprets. Other keys are kept unchanged.
#[derive(Deserialize, ToSchema)]
pub(super) struct KnownFrontMatter {
    pub name: String,
    pub description: String,
    pub namespace: Option<String>,
    #[serde(default)]
    pub composes_with_reflections: Vec<ReflectionSelector>,
}

/// A parsed and validated SKILL.md.
pub(super) struct SkillDocument {
    pub front_matter: Object,
    pub known: KnownFrontMatter,
    pub body: String,
}

pub(super) fn check_name(field: &str, name: &str) -> Result<()> {
    let is_a_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
    };
    let shape = format_args!("must be 1 to {MAX_NAME_BYTES} of a-z and 0-9, with single hyphens between");
    rules::require(name.len() <= MAX_NAME_BYTES && name.split('-').all(is_a_word), field, shape)
}

pub(super) fn check_description(field: &str, description: &str) -> Result<()> {
    rules::text(field, description, MAX_DESCRIPTION_BYTES)
}

pub(super) fn check_parameters(schema: &Value) -> Result<()> {
    let members = schema.as_object().ok_or_else(|| Error::invalid(PARAMETERS, "must be an object"))?;
    rules::object(PARAMETERS, members)?;
    let checked = jsonschema::draft202012::meta::validate(schema);
    checked.map_err(|why| Error::invalid(PARAMETERS, format_args!("is no JSON Schema: {why:.300}")))
}

impl SkillDocument {
    pub fn parse(field: &str, text: &str) -> Result<Self> {
        let (front_matter, body) = front_matter::split(field, text)?;
        let check = || {
            rules::object("front matter", &front_matter)?;
            let known = KnownFrontMatter::decode(&front_matter)?;
            check_name("name", &known.name)?;
            check_description("description", &known.description)?;
            let composed = &known.composes_with_reflections;
            rules::require(
                composed.len() <= MAX_REFLECTION_SELECTORS,
                "composes_with_reflections",
                format_args!("takes at most {MAX_REFLECTION_SELECTORS}"),
            )?;
            composed
                .iter()
                .map(|it| &it.namespace)
                .chain(&known.namespace)
                .try_for_each(|it| rules::namespace("namespace", it))?;
            front_matter.get(PARAMETERS).map(check_parameters).transpose().map(|_| known)
        };
        let known = check().map_err(|why: Error| {
            Error::invalid(field, format_args!("in its front matter, {}", why.message))
        })?;
        Ok(Self { front_matter, known, body })
    }

    /// Hashes the skill's front matter, body and resources. The result does not depend on the YAML's layout
    /// or on the line endings in SKILL.md.
    pub fn digest(&self, files: &[Attachment]) -> Result<String> {
        let resources = files.iter().filter(|file| file.path != MANIFEST);
        let resources: Object =
            resources.map(|file| (file.path.clone(), file.sha256.clone().into())).collect();
        let whole = json!({ "front_matter": self.front_matter, "body": self.body, "resources": resources });
        Ok(hex::encode(Sha256::digest(serde_json_canonicalizer::to_vec(&whole)?)))
    }
}

string_enum! {
    #[derive(Default)]
    Encoding { #[default] #[serde(rename = "utf-8", alias = "utf8")] Utf8, Base64 }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SkillFile {
    /// The file's path relative to the skill's folder, separated by `/`.
    pub path: String,
    pub content: String,
    #[serde(default)]
    pub encoding: Encoding,
    #[serde(default)]
    pub executable: bool,
}

impl SkillFile {
    pub fn new(path: String, bytes: Vec<u8>, executable: bool) -> Self {
        // Requests may not contain NUL characters, so a text with one is sent as base64.
        let (content, encoding) = match std::str::from_utf8(&bytes) {
            Ok(text) if !text.contains('\0') => (text.to_owned(), Encoding::Utf8),
            _ => (STANDARD.encode(&bytes), Encoding::Base64),
        };
        Self { path, content, encoding, executable }
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        match self.encoding {
            Encoding::Utf8 => Ok(self.content.clone().into()),
            Encoding::Base64 => STANDARD.decode(&self.content).map_err(|_| {
                Error::invalid("resources", format_args!("`{:.255}` is not in base64", self.path))
            }),
        }
    }

    pub(super) fn to_attachment(&self) -> Result<Attachment> {
        Ok(Attachment::pack(&self.path, &self.bytes()?)?.executable_if(self.executable))
    }

    pub(super) fn from_attachment(file: &Attachment) -> Result<Self> {
        Ok(Self::new(file.path.clone(), file.unpack()?, file.executable))
    }
}
