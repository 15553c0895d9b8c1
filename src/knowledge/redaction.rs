//! Cleans what an application passes on from others. Nobody is there to correct such a text, so refusing it would
//! lose it.

use ai_memory_core::error::Result;
use ai_memory_core::model::Object;
use ai_memory_core::model::secrets::{self, ScreenMode, SecretScreen};
use ai_memory_engine::app::RequestContext;

fn screens(ctx: &RequestContext) -> bool {
    ctx.app.config.storage.secret_screen_mode != ScreenMode::Off
}

/// Removes control characters, and whatever may be a secret.
pub fn clean_message(ctx: &RequestContext, text: &str) -> String {
    if screens(ctx) { secrets::sanitize_chat(text) } else { secrets::strip_control_chars(text) }
}

/// Removes control characters and certain secrets. A manual's examples often only look like secrets.
pub fn clean_document(ctx: &RequestContext, text: &str) -> String {
    if screens(ctx) { secrets::redact_certain(text) } else { secrets::strip_control_chars(text) }
}

pub fn clean_metadata(ctx: &RequestContext, mut metadata: Object) -> Result<Object> {
    let mode = if screens(ctx) { ScreenMode::Redact } else { ScreenMode::Off };
    SecretScreen::new(mode).object("metadata", &mut metadata).map(|()| metadata)
}
