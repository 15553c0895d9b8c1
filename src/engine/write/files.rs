//! Validates the files attached to a memory.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::Attachment;
use ai_memory_core::model::secrets::SecretScreen;

use crate::app::RequestContext;

/// Validates the files, and screens the text files for secrets in the same way as a memory's content.
pub fn validate_and_screen(
    ctx: &RequestContext,
    field: &str,
    mut files: Vec<Attachment>,
) -> Result<Vec<Attachment>> {
    Attachment::validate_all(field, &files)?;
    for file in &mut files {
        let bytes = file.unpack().map_err(|why| Error::invalid(field, why.message))?;
        let Ok(mut text) = String::from_utf8(bytes) else { continue };
        let mut screen = SecretScreen::new(ctx.app.config.storage.secret_screen_mode);
        screen
            .text(field, &mut text)
            .map_err(|error| error.with_context_note(format_args!("in `{}`", file.path)))?;
        if screen.redacted {
            *file = Attachment::pack(&file.path, text.as_bytes())?.executable_if(file.executable);
        }
    }
    Ok(files)
}
