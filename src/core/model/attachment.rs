//! Files that belong to a memory: a skill's resources, an offloaded text or a transcript.
//!
//! Files are stored in the revision that added them, not in the memory's state. So they are journalled,
//! replicated, backed up and erased like its text, and no list or recall reads them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::rules;
use crate::error::{Error, Result};
use crate::string_enum;

const ZSTD_LEVEL: i32 = 3;
pub const MAX_FILES: usize = 512;
/// The limit on the total uncompressed size of a memory's files.
pub const MAX_FILE_BYTES: usize = 16 << 20;
/// The limit on the total compressed size of a memory's files, so that their revision is small enough for a
/// peer to accept.
const MAX_PACKED_BYTES: usize = 2 << 20;
const MAX_PATH_BYTES: usize = 255;

string_enum! {
    /// The kind of a memory that has attached files. The kind is also the memory's `source`.
    AttachmentKind { Skill, Offload, Transcript }
}

impl AttachmentKind {
    /// The metadata key that describes what such a memory holds. Edits cannot change it.
    pub const LABEL: &str = "_carried";

    pub fn family(self) -> String {
        format!("_{self}")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Attachment {
    pub path: String,
    /// The file's SHA-256 hash, in hex.
    pub sha256: String,
    pub size: usize,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub executable: bool,
    /// The file's contents, compressed with zstd and encoded in base64.
    zstd: String,
}

impl Attachment {
    pub fn pack(path: &str, bytes: &[u8]) -> Result<Self> {
        let packed = zstd::bulk::compress(bytes, ZSTD_LEVEL).map_err(Error::internal)?;
        Ok(Self {
            path: path.to_owned(),
            sha256: hex::encode(Sha256::digest(bytes)),
            size: bytes.len(),
            executable: false,
            zstd: STANDARD.encode(packed),
        })
    }

    pub fn executable_if(self, executable: bool) -> Self {
        Self { executable, ..self }
    }

    /// Decompresses the file, and fails unless its size and SHA-256 match.
    pub fn unpack(&self) -> Result<Vec<u8>> {
        let packed = STANDARD.decode(&self.zstd).ok();
        let bytes = packed.and_then(|it| zstd::bulk::decompress(&it, self.size.min(MAX_FILE_BYTES)).ok());
        bytes
            .filter(|bytes| bytes.len() == self.size && hex::encode(Sha256::digest(bytes)) == self.sha256)
            .ok_or_else(|| Error::conflict(format!("the file `{}` does not match its SHA-256", self.path)))
    }

    pub fn text(&self) -> Result<String> {
        String::from_utf8(self.unpack()?).map_err(|_| Error::conflict(format!("`{}` is no text", self.path)))
    }

    /// Returns the compressed size, which is what counts against a storage quota.
    pub fn packed_bytes(&self) -> usize {
        self.zstd.len() / 4 * 3
    }

    pub fn total_packed_bytes(files: &[Self]) -> i64 {
        files.iter().map(Self::packed_bytes).sum::<usize>() as i64
    }

    /// Checks that the files fit in one revision, and that their paths are safe to write below any folder on
    /// any operating system.
    pub fn validate_all(field: &str, files: &[Self]) -> Result<()> {
        let require = |holds, problem: String| rules::require(holds, field, problem);
        require(files.len() <= MAX_FILES, format!("at most {MAX_FILES} files are allowed"))?;
        let size = files.iter().fold(0, |sum: usize, file| sum.saturating_add(file.size));
        require(size <= MAX_FILE_BYTES, format!("has {size} bytes; the limit is {MAX_FILE_BYTES}"))?;
        let packed = Self::total_packed_bytes(files) as usize;
        let too_large = format!("has {packed} bytes once compressed; the limit is {MAX_PACKED_BYTES}");
        require(packed <= MAX_PACKED_BYTES, too_large)?;
        let paths: Vec<String> = files.iter().map(|file| file.path.to_lowercase()).collect();
        for (place, (file, path)) in files.iter().zip(&paths).enumerate() {
            validate_attachment_path(field, &file.path)?;
            let clashes = |other: &String| super::covers(other, path) || super::covers(path, other);
            require(
                !paths[..place].iter().any(clashes),
                format!("`{}` clashes with another path", file.path),
            )?;
        }
        Ok(())
    }
}

pub fn validate_attachment_path(field: &str, path: &str) -> Result<()> {
    // Windows drops a trailing dot or space from a name, and a `.git` folder could install Git hooks for the
    // folder's next user.
    let is_plain =
        |name: &str| !name.is_empty() && !name.ends_with(['.', ' ']) && !name.eq_ignore_ascii_case(".git");
    let is_safe = path.len() <= MAX_PATH_BYTES
        && path.split('/').all(is_plain)
        && !path.contains(|c: char| c.is_control() || matches!(c, '\\' | ':'));
    let problem = format_args!(
        "`{path:.MAX_PATH_BYTES$}` must be a relative path of up to {MAX_PATH_BYTES} bytes, with no `..`, `\\` or `:`"
    );
    rules::require(is_safe, field, problem)
}
