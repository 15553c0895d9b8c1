//! A forensic bundle: a tar file that proves, with no database, what memories said and who wrote it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{SealedRevision, TenantId, rules};
use ai_memory_store::auth::signing::envelope;
use ai_memory_store::auth::signing::keys::{self, AgentKeys};
use ai_memory_store::auth::signing::trust::Trust;
use ai_memory_store::journal::Chained;
use ed25519_dalek::{Signer, SigningKey};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::chain::ChainCheck;
use super::{Findings, verifies};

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
    files: Vec<Listed>,
    signer: String,
    signature: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Listed {
    path: String,
    size: usize,
    sha256: String,
}

impl Listed {
    fn of((path, bytes): (&String, &Vec<u8>)) -> Self {
        Self { path: path.clone(), size: bytes.len(), sha256: hex::encode(Sha256::digest(bytes)) }
    }
}

impl Manifest {
    fn message(&self) -> String {
        let files: String = self
            .files
            .iter()
            .map(|Listed { path, size, sha256 }| format!("{path}:{size}:{sha256}\n"))
            .collect();
        format!("{files}schema_version:{}\nmemory_id:{}\n", self.schema_version, self.memory_id)
    }
}

/// What is needed, besides the records, to check their signatures.
#[derive(Serialize, Deserialize)]
pub(super) struct Verification {
    pub tenant: TenantId,
    /// Each principal with one of its public keys.
    pub agent_keys: Vec<(String, String)>,
    /// The site keys that the exporter trusts.
    pub site_keys: Vec<String>,
}

/// The journal from an entry to the signature at the end of its commit.
#[derive(Serialize, Deserialize)]
pub(super) struct Excerpt {
    pub commit_start: i64,
    pub previous_hash: String,
    pub entries: Vec<Chained>,
}

/// The files, by path.
#[derive(Default)]
pub struct Bundle {
    files: BTreeMap<String, Vec<u8>>,
    bytes: usize,
}

#[derive(Serialize)]
pub struct Verified {
    ok: bool,
    memory_id: String,
    signer: String,
    /// If not, the bundle is sound in itself, but anyone could have made it.
    signer_is_trusted: bool,
    files: usize,
    revisions: usize,
    agent_signatures: usize,
    #[serde(flatten)]
    findings: Findings,
}

impl Bundle {
    pub(super) fn add(&mut self, path: String, content: &impl Serialize) -> Result<()> {
        let bytes = serde_json::to_vec_pretty(content)?;
        // A header, and padding to a whole block.
        self.bytes += bytes.len() + 1024;
        rules::require(
            self.bytes <= MAX_BYTES,
            "memory_id",
            format_args!("its bundle would exceed {MAX_BYTES} bytes"),
        )?;
        self.files.insert(path, bytes);
        Ok(())
    }

    /// The same records give the same bytes.
    pub(super) fn seal(mut self, memory_id: &str, key: &SigningKey) -> Result<Vec<u8>> {
        let mut manifest = Manifest {
            schema_version: SCHEMA_VERSION,
            memory_id: memory_id.to_owned(),
            files: self.files.iter().map(Listed::of).collect(),
            signer: keys::encode(&key.verifying_key()),
            signature: String::new(),
        };
        manifest.signature = hex::encode(key.sign(manifest.message().as_bytes()).to_bytes());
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

    /// Nothing is unpacked to disk.
    pub fn read(archive: impl Read) -> anyhow::Result<Self> {
        let (mut bundle, mut archive) =
            (Self::default(), tar::Archive::new(archive.take(2 * MAX_BYTES as u64)));
        for entry in archive.entries()? {
            let (mut entry, mut bytes) = (entry?, Vec::new());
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

    fn json<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        let bytes = self.files.get(path).ok_or_else(|| anyhow::anyhow!("it has no {path}"))?;
        ai_memory_core::model::json_size::check(bytes, ai_memory_core::model::json_size::MAX_IN_A_FILE)?;
        serde_json::from_slice(bytes).map_err(|why| anyhow::anyhow!("its {path} cannot be read: {why}"))
    }

    fn paths_under(&self, folder: &'static str) -> impl Iterator<Item = &String> {
        self.files.keys().filter(move |path| path.starts_with(folder))
    }

    /// With `demands_trust`, a signer who is not in `trust` is a problem.
    pub fn verify(mut self, mut trust: Trust, demands_trust: bool) -> anyhow::Result<Verified> {
        let (manifest, mut findings): (Manifest, _) = (self.json(MANIFEST)?, Findings::default());
        anyhow::ensure!(
            manifest.schema_version == SCHEMA_VERSION,
            "it has schema {}; upgrade ai-memory",
            manifest.schema_version
        );
        self.files.remove(MANIFEST);
        let signer = keys::decode(&manifest.signer)
            .filter(|key| verifies(key, manifest.message().as_bytes(), Some(&manifest.signature)));
        let signer_is_trusted = signer.is_some_and(|key| trust.sites.contains(&key));
        if signer.is_none() {
            findings.in_row(MANIFEST, None, "signature_invalid", "the signature is not over this manifest");
        } else if demands_trust && !signer_is_trusted {
            findings.in_row(MANIFEST, None, "signer_untrusted", "it is signed by none of the given keys");
        }
        for listed in &manifest.files {
            if self.files.get_key_value(&listed.path).map(Listed::of).as_ref() != Some(listed) {
                findings.in_row(
                    &listed.path,
                    None,
                    "file_altered",
                    "it is missing, or differs from the manifest",
                );
            }
        }
        let listed: HashSet<&String> = manifest.files.iter().map(|listed| &listed.path).collect();
        for path in self.files.keys().filter(|path| !listed.contains(path)) {
            findings.in_row(path, None, "file_added", "the manifest does not list it");
        }
        let (revisions, agent_signatures) =
            if findings.is_clean() { self.verify_records(&mut trust, &mut findings)? } else { (0, 0) };
        Ok(Verified {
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

    /// Says how many revisions there are, and how many of them an agent has signed.
    fn verify_records(&self, trust: &mut Trust, findings: &mut Findings) -> anyhow::Result<(usize, usize)> {
        let Verification { tenant, agent_keys, site_keys } = self.json(VERIFICATION)?;
        trust.sites.extend(site_keys.iter().filter_map(|key| keys::decode(key)));
        let by_id = |(principal, key): (String, String)| {
            keys::decode(&key).map(|key| ((principal, keys::key_id(&key)), key))
        };
        let agent_keys: AgentKeys = agent_keys.into_iter().filter_map(by_id).collect();

        let mut journalled = HashMap::new();
        for path in self.paths_under(EVENTS) {
            let Excerpt { commit_start, previous_hash, entries } = self.json(path)?;
            let before = entries.first().map_or(0, |first| first.position.saturating_sub(1));
            let mut chain = ChainCheck::after((before, previous_hash), commit_start, tenant, trust);
            entries.iter().for_each(|entry| chain.add(entry, findings));
            chain.close_commit(findings);
            journalled.extend(entries.into_iter().map(|entry| (entry.digest, entry.subjects)));
        }
        let (mut revisions, mut signed) = (0, 0);
        for path in self.paths_under(MEMORIES) {
            for sealed in self.json::<Vec<SealedRevision>>(path)? {
                revisions += 1;
                match envelope::open(&sealed, tenant, &agent_keys) {
                    Err(detail) => findings.in_row(&sealed.memory_id, None, "memory_altered", detail),
                    Ok(_) if journalled.get(&sealed.id) != Some(&sealed.memory_id) => {
                        findings.in_row(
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
