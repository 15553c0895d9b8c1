//! The policy settings that control what is derived automatically in a namespace.

use serde::Deserialize;

use super::{Object, Policy};
use crate::string_enum;

string_enum! {
    #[derive(Default)]
    AtomiseMode { #[default] Off, Deferred, Synchronous }
}

string_enum! {
    #[derive(Default)]
    ClassifyMode { #[default] Off, RegexOnly, RegexThenLlm }
}

string_enum! {
    #[derive(Default)]
    SynthesisFailureMode { #[default] FallThrough, BlockWrite }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Features {
    pub max_reflection_depth: u32,
    pub require_approval_above_depth: Option<u32>,
    pub auto_export_reflections_to_filesystem: bool,
    pub auto_persona_trigger_every_n_memories: usize,
    pub skill_promotion_min_depth: u32,
    /// The legacy form of `auto_atomise_mode = "deferred"`.
    auto_atomise: bool,
    auto_atomise_mode: Option<AtomiseMode>,
    pub auto_atomise_threshold_cl100k: usize,
    pub auto_atomise_max_atom_tokens: usize,
    pub auto_classify_kind: ClassifyMode,
    pub synthesis_failure_mode: SynthesisFailureMode,
    pub legacy_per_pair_classifier: bool,
    /// A text, which [`Policy::extraction_instructions`] reads. It is here to count as a known key.
    #[serde(deserialize_with = "require_text")]
    extraction_instructions: (),
}

fn require_text<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    String::deserialize(deserializer).map(drop)
}

impl Default for Features {
    fn default() -> Self {
        Self {
            max_reflection_depth: 3,
            require_approval_above_depth: None,
            auto_export_reflections_to_filesystem: false,
            auto_persona_trigger_every_n_memories: 0,
            skill_promotion_min_depth: 1,
            auto_atomise: false,
            auto_atomise_mode: None,
            auto_atomise_threshold_cl100k: 500,
            auto_atomise_max_atom_tokens: 200,
            auto_classify_kind: ClassifyMode::Off,
            synthesis_failure_mode: SynthesisFailureMode::FallThrough,
            legacy_per_pair_classifier: false,
            extraction_instructions: (),
        }
    }
}

impl Features {
    fn read(keys: Object) -> Option<Self> {
        serde_json::from_value(keys.into()).ok()
    }

    pub fn atomise_mode(&self) -> AtomiseMode {
        self.auto_atomise_mode.unwrap_or(if self.auto_atomise {
            AtomiseMode::Deferred
        } else {
            AtomiseMode::Off
        })
    }
}

impl Policy {
    /// Returns the policy's extra keys that name no feature, or whose value is invalid for their feature.
    pub fn ignored_keys(&self) -> Vec<String> {
        let is_ignored = |key: &&String| {
            Features::read(Object::from_iter([((*key).clone(), self.other_keys[*key].clone())])).is_none()
        };
        self.other_keys.keys().filter(is_ignored).cloned().collect()
    }

    /// What the LLM is told about the things worth keeping from a conversation.
    pub fn extraction_instructions(&self) -> Option<&str> {
        self.other_keys.get("extraction_instructions")?.as_str()
    }

    pub fn features(&self) -> Features {
        let mut keys = self.other_keys.clone();
        let ignored = self.ignored_keys();
        keys.retain(|key, _| !ignored.contains(key));
        Features::read(keys).unwrap_or_default()
    }
}
