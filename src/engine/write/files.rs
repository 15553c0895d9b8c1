//! The checks on files that come with a memory.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::Attachment;
use ai_memory_core::model::secrets::Screen;

use crate::app::Call;

/// Those that are text are screened for secrets, as a memory's own text is.
pub fn screened(call: &Call, field: &str, mut files: Vec<Attachment>) -> Result<Vec<Attachment>> {
    Attachment::check_all(field, &files)?;
    for file in &mut files {
        let bytes = file.unpack().map_err(|why| Error::invalid(field, why.message))?;
        let Ok(mut text) = String::from_utf8(bytes) else { continue };
        let mut screen = Screen::new(call.app.config.storage.secret_screen_mode);
        screen.text(field, &mut text).map_err(|error| error.amid(format_args!("in `{}`", file.path)))?;
        if screen.redacted {
            *file = Attachment::pack(&file.path, text.as_bytes())?.executable_if(file.executable);
        }
    }
    Ok(files)
}
