//! Markdown that starts with YAML between two lines of `---`.

use serde_json::Value;

use super::Object;
use crate::error::{Error, Result};
use crate::files::bom_len;

const MAX_YAML_BYTES: usize = 65_536;

pub fn yaml(about: &Value) -> Result<String> {
    serde_saphyr::to_string(about).map_err(Error::internal)
}

pub fn join(about: &Value, body: &str) -> Result<String> {
    Ok(format!("---\n{}---\n\n{}\n", yaml(about)?, body.trim_end()))
}

/// Splits a document into its front matter and its body. CRLF line endings become LF.
pub fn split(field: &str, text: &str) -> Result<(Object, String)> {
    let text = text[bom_len(text.as_bytes())..].trim_start().replace("\r\n", "\n");
    let mut lines = text.split_inclusive('\n');
    let is_a_fence = |line: &str| line.trim_end() == "---";
    let is_opened = lines.next().is_some_and(is_a_fence);
    let closed_at = lines.clone().position(is_a_fence).filter(|_| is_opened);
    let missing = || Error::invalid(field, "must start with YAML front matter between two lines of `---`");
    let yaml: String = lines.by_ref().take(closed_at.ok_or_else(missing)?).collect();
    let too_long = format_args!("its front matter has more than {MAX_YAML_BYTES} bytes");
    super::rules::require(yaml.len() <= MAX_YAML_BYTES, field, too_long)?;
    let about = serde_saphyr::from_str(&yaml).map_err(|why| {
        let why = why.to_string();
        Error::invalid(
            field,
            format_args!("its front matter is not valid YAML: {}", why.lines().next().unwrap_or_default()),
        )
    })?;
    Ok((about, lines.skip(1).collect::<String>().trim_start_matches('\n').trim_end().to_owned()))
}
