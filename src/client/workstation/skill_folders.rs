//! Reads and writes skills as folders. Reading never leaves the folder, and writing never overwrites a file.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use ai_memory_core::error::Error;
use ai_memory_core::files;
use ai_memory_core::model::{MAX_FILE_BYTES, MAX_FILES, Object, validate_attachment_path};
use ai_memory_knowledge::skills::{MANIFEST, SkillFile};
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use walkdir::WalkDir;

const IGNORED_NAMES: [&str; 5] = [".git", ".DS_Store", "Thumbs.db", "__pycache__", "node_modules"];

/// The folder that all skill folders must lie within. `None` means that there is no restriction.
pub struct SkillsRoot(pub Option<PathBuf>);

impl SkillsRoot {
    /// Fails if `path` lies outside the root. The path must exist.
    fn require_inside(&self, path: &Path) -> Result<()> {
        let Some(root) = &self.0 else { return Ok(()) };
        let root = files::expand_home(root).canonicalize().context("the skills' root cannot be opened")?;
        let advice = "AI_MEMORY_SKILLS_IMPORT_ROOT names another";
        ensure!(path.canonicalize()?.starts_with(&root), "it lies outside {}; {advice}", root.display());
        Ok(())
    }

    /// Replaces `folder_path` in a request's input with that folder's files, as `inline_skill` and
    /// `resources`.
    pub fn inline_folder(&self, input: &mut Object) -> Result<(), Error> {
        let field = "folder_path";
        let Some(folder) = take_path(input, field)? else { return Ok(()) };
        if ["inline_skill", "resources"].iter().any(|other| input.get(*other).is_some_and(|it| !it.is_null()))
        {
            return Err(Error::invalid(field, "give either this or `inline_skill` and `resources`"));
        }
        let (text, resources) = self.read(&folder).map_err(|why| folder_error(field, &folder, &why))?;
        input.extend([("inline_skill".to_owned(), text.into()), ("resources".to_owned(), json!(resources))]);
        Ok(())
    }

    fn read(&self, given: &Path) -> Result<(String, Vec<SkillFile>)> {
        let folder = given
            .parent()
            .filter(|_| given.is_file())
            .map_or(given, |it| if it == "" { Path::new(".") } else { it });
        self.require_inside(folder)?;
        let is_the_manifest = |name: &str| name.eq_ignore_ascii_case(MANIFEST);
        let has_one = fs::read_dir(folder)?
            .flatten()
            .any(|entry| is_the_manifest(&entry.file_name().to_string_lossy()));
        ensure!(has_one, "it has no {MANIFEST}");

        let mut text = String::new();
        let mut resources = Vec::new();
        let mut room = MAX_FILE_BYTES;
        // The trailing `/` is removed, because it would cause a symbolic link to be followed.
        let walk = WalkDir::new(folder.components().as_path())
            .follow_root_links(false)
            .sort_by_file_name()
            .into_iter();
        for entry in walk.filter_entry(|entry| !IGNORED_NAMES.iter().any(|name| entry.file_name() == *name)) {
            let entry = entry?;
            if entry.file_type().is_dir() {
                continue;
            }
            ensure!(!entry.path_is_symlink(), "{} is a symbolic link", entry.path().display());
            ensure!(entry.file_type().is_file(), "{} is no plain file", entry.path().display());
            ensure!(resources.len() < MAX_FILES, "it has more than {MAX_FILES} files");
            let names = entry
                .path()
                .strip_prefix(folder)?
                .iter()
                .map(|name| name.to_str().context("a file's name is not UTF-8"));
            let path = names.collect::<Result<Vec<_>>>()?.join("/");
            let mut bytes = Vec::new();
            fs::File::open(entry.path())?.take(room as u64 + 1).read_to_end(&mut bytes)?;
            room = room
                .checked_sub(bytes.len())
                .with_context(|| format!("its files have more than {MAX_FILE_BYTES} bytes"))?;
            if is_the_manifest(&path) {
                text = files::decode_text(&bytes)?
            } else {
                resources.push(SkillFile::new(path, bytes, is_executable(&fs::metadata(entry.path())?)))
            }
        }
        Ok((text, resources))
    }

    /// Removes `contents` from a `skill_export` response, and writes those files into `folder`.
    pub fn write_export(&self, folder: &Path, answer: &mut Value) -> Result<(), Error> {
        let contents =
            answer.as_object_mut().and_then(|members| members.remove("contents")).unwrap_or_default();
        let contents: Vec<SkillFile> = serde_json::from_value(contents)?;
        self.write(folder, &contents).map_err(|why| folder_error("target_folder", folder, &why))
    }

    /// Writes the files to a temporary folder and renames it, so that `folder` appears complete or not at
    /// all.
    fn write(&self, folder: &Path, contents: &[SkillFile]) -> Result<()> {
        let folder = std::path::absolute(folder)?;
        let existing =
            folder.ancestors().find(|it| it.symlink_metadata().is_ok()).context("no part of it exists")?;
        ensure!(
            !folder.strip_prefix(existing)?.iter().any(|name| name == ".."),
            "it passes through a folder that does not exist"
        );
        self.require_inside(existing)?;
        if existing == folder && (folder.is_symlink() || fs::read_dir(&folder)?.next().is_some()) {
            bail!("it is not empty; name a new folder");
        }
        let parent = folder.parent().context("it is a root")?;
        fs::create_dir_all(parent)?;
        let staging = tempfile::tempdir_in(parent)?;
        for file in contents {
            // Paths from the daemon are not trusted, and are validated again here.
            validate_attachment_path("path", &file.path)?;
            let path = staging.path().join(&file.path);
            files::create_private(&path, &file.bytes()?)?;
            if file.executable {
                make_executable(&path)?;
            }
        }
        fs::remove_dir(&folder).ok();
        Ok(fs::rename(staging.path(), &folder)?)
    }
}

pub fn take_path(input: &mut Object, field: &str) -> Result<Option<PathBuf>, Error> {
    match input.remove(field) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(path)) if !path.is_empty() => Ok(Some(files::expand_home(path))),
        Some(_) => Err(Error::invalid(field, "must be a folder's path")),
    }
}

fn folder_error(field: &str, folder: &Path, why: &anyhow::Error) -> Error {
    Error::invalid(field, format_args!("{}: {why:#}", folder.display()))
}

#[cfg(unix)]
pub fn is_executable(metadata: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0
}

#[cfg(unix)]
fn make_executable(path: &Path) -> std::io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))
}

#[cfg(not(unix))]
pub fn is_executable(_: &fs::Metadata) -> bool {
    false
}

#[cfg(not(unix))]
fn make_executable(_: &Path) -> std::io::Result<()> {
    Ok(())
}
