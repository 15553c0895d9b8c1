//! The namespace of a memory that was stored without one.

use std::process::{Command, Stdio};

use crate::model::rules;

/// The name of the repository at `origin`, else of the current folder.
pub fn guess() -> Option<String> {
    let folder = || Some(std::env::current_dir().ok()?.file_name()?.to_string_lossy().into_owned());
    let usable = |name: String| {
        let name = name
            .split(|c: char| c.is_whitespace() || c.is_control() || c == '\\')
            .collect::<Vec<_>>()
            .join("-");
        rules::namespace("namespace", &name).ok().map(|()| name)
    };
    origin().and_then(usable).or_else(|| folder().and_then(usable))
}

fn origin() -> Option<String> {
    let git = Command::new("git")
        .args(["config", "--get", "remote.origin.url"])
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let url = String::from_utf8(git.stdout).ok()?;
    let repository = url.trim().trim_end_matches(['/', '\\']).trim_end_matches(".git").trim_end_matches('/');
    repository.rsplit(['/', '\\', ':']).next().map(Into::into)
}
