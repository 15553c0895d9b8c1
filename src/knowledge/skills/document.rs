//! A SKILL.md, and a skill's files as they travel.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Attachment, Object, front_matter, rules};
use ai_memory_core::words;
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
const MAX_COMPOSED: usize = 16;

#[derive(Deserialize, ToSchema)]
pub(super) struct Composed {
    pub namespace: String,
    #[serde(default)]
    pub min_depth: u32,
}

/// The keys that mean something here. Any other is kept as it is.
#[derive(Deserialize, ToSchema)]
pub(super) struct Known {
    pub name: String,
    pub description: String,
    pub namespace: Option<String>,
    #[serde(default)]
    pub composes_with_reflections: Vec<Composed>,
}

pub(super) struct Document {
    pub front_matter: Object,
    pub known: Known,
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

impl Document {
    pub fn parse(field: &str, text: &str) -> Result<Self> {
        let (front_matter, body) = front_matter::split(field, text)?;
        let check = || {
            rules::object("front matter", &front_matter)?;
            let known = Known::decode(&front_matter)?;
            check_name("name", &known.name)?;
            check_description("description", &known.description)?;
            let composed = &known.composes_with_reflections;
            rules::require(
                composed.len() <= MAX_COMPOSED,
                "composes_with_reflections",
                format_args!("takes at most {MAX_COMPOSED}"),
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

    /// It does not depend on how the YAML is laid out, or on line ends in the SKILL.md.
    pub fn digest(&self, files: &[Attachment]) -> Result<String> {
        let resources = files.iter().filter(|file| file.path != MANIFEST);
        let resources: Object =
            resources.map(|file| (file.path.clone(), file.sha256.clone().into())).collect();
        let whole = json!({ "front_matter": self.front_matter, "body": self.body, "resources": resources });
        Ok(hex::encode(Sha256::digest(serde_json_canonicalizer::to_vec(&whole)?)))
    }
}

words! {
    #[derive(Default)]
    Encoding { #[default] #[serde(rename = "utf-8", alias = "utf8")] Utf8, Base64 }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SkillFile {
    /// Below the skill's folder, with `/`.
    pub path: String,
    content: String,
    #[serde(default)]
    encoding: Encoding,
    #[serde(default)]
    pub executable: bool,
}

impl SkillFile {
    pub fn new(path: String, bytes: Vec<u8>, executable: bool) -> Self {
        // No request may hold a NUL.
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

    pub(super) fn packed(&self) -> Result<Attachment> {
        Ok(Attachment::pack(&self.path, &self.bytes()?)?.executable_if(self.executable))
    }

    pub(super) fn unpacked(file: &Attachment) -> Result<Self> {
        Ok(Self::new(file.path.clone(), file.unpack()?, file.executable))
    }
}
