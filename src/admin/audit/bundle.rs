//! The forensic bundle: a signed tar file that proves, without a database, what memories said and who wrote
//! them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{SealedRevision, TenantId, rules};
use ai_memory_store::auth::signing::envelope;
use ai_memory_store::auth::signing::keys::{self, AgentKeys};
use ai_memory_store::auth::signing::trust::TrustedKeys;
use ai_memory_store::journal::StoredEntry;
use ed25519_dalek::{Signer, SigningKey};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::chain::ChainCheck;
use super::{Findings, is_valid_signature};

pub const MAX_BYTES: usize = 64 << 20;
const SCHEMA_VERSION: u32 = 1;
const MANIFEST: &str = "manifest.json";
pub(super) const VERIFICATION: &str = "verification.json";
pub(super) const MEMORIES: &str = "memories/";
pub(super) const EVENTS: &str = "signed_events/";

#[derive(Serialize, Deserialize)]
struct Manifest {
    schema_version: u32,
    memory_id: String,
    files: Vec<ManifestEntry>,
    signer: String,
    signature: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct ManifestEntry {
    path: String,
    size: usize,
    sha256: String,
}

impl ManifestEntry {
    fn new((path, bytes): (&String, &Vec<u8>)) -> Self {
        Self { path: path.clone(), size: bytes.len(), sha256: hex::encode(Sha256::digest(bytes)) }
    }
}

impl Manifest {
    fn signing_message(&self) -> String {
        let files: String = self
            .files
            .iter()
            .map(|ManifestEntry { path, size, sha256 }| format!("{path}:{size}:{sha256}\n"))
            .collect();
        format!("{files}schema_version:{}\nmemory_id:{}\n", self.schema_version, self.memory_id)
    }
}

/// The tenant's id and the public keys that are needed to verify the signatures in a bundle.
#[derive(Serialize, Deserialize)]
pub(super) struct VerificationKeys {
    pub tenant: TenantId,
    /// Pairs of a principal and one of its public keys.
    pub agent_keys: Vec<(String, String)>,
    /// The site keys that the exporter trusts.
    pub site_keys: Vec<String>,
}

/// Consecutive journal entries, from one entry to the signed entry that ends its commit.
#[derive(Serialize, Deserialize)]
pub(super) struct JournalExcerpt {
    pub commit_start: i64,
    pub previous_hash: String,
    pub entries: Vec<StoredEntry>,
}

/// The files of a forensic bundle, held in memory by path.
#[derive(Default)]
pub struct ForensicBundle {
    files: BTreeMap<String, Vec<u8>>,
    bytes: usize,
}

/// The result of verifying a forensic bundle.
#[derive(Serialize)]
pub struct BundleReport {
    pub ok: bool,
    memory_id: String,
    signer: String,
    /// Whether a trusted key signed the bundle. If not, the bundle may be self-consistent, but anyone could
    /// have made it.
    pub signer_is_trusted: bool,
    files: usize,
    revisions: usize,
    agent_signatures: usize,
    #[serde(flatten)]
    pub findings: Findings,
}

impl ForensicBundle {
    pub(super) fn add(&mut self, path: String, content: &impl Serialize) -> Result<()> {
        let bytes = serde_json::to_vec_pretty(content)?;
        // The extra 1024 bytes allow for the file's tar header and its padding to a whole block.
        self.bytes += bytes.len() + 1024;
        rules::require(
            self.bytes <= MAX_BYTES,
            "memory_id",
            format_args!("its bundle would exceed {MAX_BYTES} bytes"),
        )?;
        self.files.insert(path, bytes);
        Ok(())
    }

    /// Adds a signed manifest, and returns the tar archive. The output is deterministic: the same records
    /// give the same bytes.
    pub(super) fn sign_and_pack(mut self, memory_id: &str, key: &SigningKey) -> Result<Vec<u8>> {
        let mut manifest = Manifest {
            schema_version: SCHEMA_VERSION,
            memory_id: memory_id.to_owned(),
            files: self.files.iter().map(ManifestEntry::new).collect(),
            signer: keys::encode(&key.verifying_key()),
            signature: String::new(),
        };
        manifest.signature = hex::encode(key.sign(manifest.signing_message().as_bytes()).to_bytes());
        self.add(MANIFEST.to_owned(), &manifest)?;
        let mut archive = tar::Builder::new(Vec::new());
        for (path, bytes) in &self.files {
            let mut header = tar::Header::new_ustar();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o600);
            archive.append_data(&mut header, path, bytes.as_slice()).map_err(Error::internal)?;
        }
        archive.into_inner().map_err(Error::internal)
    }

    /// Reads a tar archive into memory, without unpacking anything to disk.
    pub fn read(archive: impl Read) -> anyhow::Result<Self> {
        let mut bundle = Self::default();
        let mut archive = tar::Archive::new(archive.take(2 * MAX_BYTES as u64));
        for entry in archive.entries()? {
            let mut entry = entry?;
            let mut bytes = Vec::new();
            let path = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
            let kind = entry.header().entry_type();
            if !kind.is_dir() {
                anyhow::ensure!(kind.is_file(), "{path} is no plain file");
                entry.read_to_end(&mut bytes)?;
                anyhow::ensure!(bundle.files.insert(path.clone(), bytes).is_none(), "it holds {path} twice");
            }
        }
        Ok(bundle)
    }

    fn parse_file<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        let bytes = self.files.get(path).ok_or_else(|| anyhow::anyhow!("it has no {path}"))?;
        ai_memory_core::model::json_size::check(
            bytes,
            ai_memory_core::model::json_size::MAX_FILE_PARSED_BYTES,
        )?;
        serde_json::from_slice(bytes).map_err(|why| anyhow::anyhow!("its {path} cannot be read: {why}"))
    }

    fn paths_under(&self, folder: &'static str) -> impl Iterator<Item = &String> {
        self.files.keys().filter(move |path| path.starts_with(folder))
    }

    /// Verifies the manifest, the files and the records in them. With `require_trusted_signer`, a signer that
    /// is not in `trust` is reported as a problem.
    pub fn verify(
        mut self,
        mut trust: TrustedKeys,
        require_trusted_signer: bool,
    ) -> anyhow::Result<BundleReport> {
        let manifest: Manifest = self.parse_file(MANIFEST)?;
        let mut findings = Findings::default();
        anyhow::ensure!(
            manifest.schema_version == SCHEMA_VERSION,
            "it has schema {}; upgrade ai-memory",
            manifest.schema_version
        );
        self.files.remove(MANIFEST);
        let signer = keys::decode(&manifest.signer).filter(|key| {
            is_valid_signature(key, manifest.signing_message().as_bytes(), Some(&manifest.signature))
        });
        let signer_is_trusted = signer.is_some_and(|key| trust.sites.contains(&key));
        if signer.is_none() {
            findings.add_row_problem(
                MANIFEST,
                None,
                "signature_invalid",
                "the signature is not over this manifest",
            );
        } else if require_trusted_signer && !signer_is_trusted {
            findings.add_row_problem(
                MANIFEST,
                None,
                "signer_untrusted",
                "it is signed by none of the given keys",
            );
        }
        for listed in &manifest.files {
            if self.files.get_key_value(&listed.path).map(ManifestEntry::new).as_ref() != Some(listed) {
                findings.add_row_problem(
                    &listed.path,
                    None,
                    "file_altered",
                    "it is missing, or differs from the manifest",
                );
            }
        }
        let listed: HashSet<&String> = manifest.files.iter().map(|listed| &listed.path).collect();
        for path in self.files.keys().filter(|path| !listed.contains(path)) {
            findings.add_row_problem(path, None, "file_added", "the manifest does not list it");
        }
        let (revisions, agent_signatures) =
            if findings.is_clean() { self.verify_records(&mut trust, &mut findings)? } else { (0, 0) };
        Ok(BundleReport {
            ok: findings.is_clean(),
            memory_id: manifest.memory_id,
            signer: manifest.signer,
            signer_is_trusted,
            files: self.files.len(),
            revisions,
            agent_signatures,
            findings,
        })
    }

    /// Verifies the journal excerpts and the revisions. Returns the number of revisions, and how many of them
    /// an agent signed.
    fn verify_records(
        &self,
        trust: &mut TrustedKeys,
        findings: &mut Findings,
    ) -> anyhow::Result<(usize, usize)> {
        let VerificationKeys { tenant, agent_keys, site_keys } = self.parse_file(VERIFICATION)?;
        trust.sites.extend(site_keys.iter().filter_map(|key| keys::decode(key)));
        let by_id = |(principal, key): (String, String)| {
            keys::decode(&key).map(|key| ((principal, keys::key_id(&key)), key))
        };
        let agent_keys: AgentKeys = agent_keys.into_iter().filter_map(by_id).collect();

        let mut journalled = HashMap::new();
        for path in self.paths_under(EVENTS) {
            let JournalExcerpt { commit_start, previous_hash, entries } = self.parse_file(path)?;
            let before = entries.first().map_or(0, |first| first.position.saturating_sub(1));
            let mut chain = ChainCheck::new((before, previous_hash), commit_start, tenant, trust);
            for entry in entries.iter() {
                chain.add(entry, findings);
            }
            chain.close_commit(findings);
            journalled.extend(entries.into_iter().map(|entry| (entry.digest, entry.subjects)));
        }
        let mut revisions = 0;
        let mut signed = 0;
        for path in self.paths_under(MEMORIES) {
            for sealed in self.parse_file::<Vec<SealedRevision>>(path)? {
                revisions += 1;
                match envelope::verify_revision(&sealed, tenant, &agent_keys) {
                    Err(detail) => {
                        findings.add_row_problem(&sealed.memory_id, None, "memory_altered", detail)
                    }
                    Ok(_) if journalled.get(&sealed.id) != Some(&sealed.memory_id) => {
                        findings.add_row_problem(
                            &sealed.memory_id,
                            None,
                            "memory_added",
                            format!("no entry made revision {}", sealed.id),
                        );
                    }
                    Ok(revision) => signed += usize::from(revision.proof.is_some()),
                }
            }
        }
        Ok((revisions, signed))
    }
}
