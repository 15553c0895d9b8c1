//! The federation flags of `serve`, and the `federation init` command.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;

use ai_memory_core::config::Federation;
use ai_memory_core::error::Error;
use ai_memory_core::files;
use ai_memory_core::model::rules;
use ai_memory_core::tls::{self, Pin};
use ai_memory_store::db::Db;
use ai_memory_store::journal;
use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use url::Host;

use crate::output::render;
use crate::shared_flags::Invocation;

pub const INIT: &str = "federation init";
const DEFAULT_PEER_PORT: u16 = 9078;

#[derive(Args)]
#[command(next_help_heading = "Federation")]
pub struct QuorumFlags {
    /// The peers that share the default tenant. Their pins are in the file that
    /// AI_MEMORY_FED_PEER_FINGERPRINTS names
    #[arg(long, value_name = "URL,URL", value_delimiter = ',')]
    quorum_peers: Vec<String>,
    /// How many sites must have a write, this one included; 0 turns federation off [default: a majority]
    #[arg(long, value_name = "W")]
    quorum_writes: Option<usize>,
    /// How long a write waits for the quorum, in milliseconds [default: 2000]
    #[arg(long, value_name = "MS")]
    quorum_timeout_ms: Option<u64>,
    /// The client certificate to present to peers [default: --tls-cert]
    #[arg(long, value_name = "FILE")]
    quorum_client_cert: Option<PathBuf>,
    /// The private key for --quorum-client-cert
    #[arg(long, value_name = "FILE")]
    quorum_client_key: Option<PathBuf>,
    /// A certificate authority that must have issued the peers' certificates. Their pins are checked too
    #[arg(long, value_name = "FILE")]
    quorum_ca_cert: Option<PathBuf>,
    /// How often to read the peers' journals [default: 30]
    #[arg(long, value_name = "SECONDS")]
    catchup_interval_secs: Option<u64>,
    /// Serve peers on this port instead of --port
    #[arg(long, value_name = "PORT")]
    peer_port: Option<u16>,
    /// The address for --peer-port [default: --host]
    #[arg(long, value_name = "HOST")]
    peer_host: Option<String>,
    /// Accepted for compatibility with ai-memory 0.10, and ignored: a site is identified by its certificate
    #[arg(long, hide = true)]
    federation_identity: Option<String>,
}

impl QuorumFlags {
    pub fn apply(self, settings: &mut Federation) {
        settings.urls = without_blank_urls(self.quorum_peers);
        settings.writes_flag = self.quorum_writes;
        settings.timeout_ms = self.quorum_timeout_ms.unwrap_or(settings.timeout_ms);
        settings.cert = self.quorum_client_cert.or(settings.cert.take());
        settings.key = self.quorum_client_key.or(settings.key.take());
        settings.ca_cert = self.quorum_ca_cert.or(settings.ca_cert.take());
        settings.catchup_interval_secs = self.catchup_interval_secs.unwrap_or(settings.catchup_interval_secs);
        settings.port = self.peer_port.or(settings.port);
        settings.host = self.peer_host.or(settings.host.take());
    }
}

/// Drops blank URLs, since a deployment template may leave the list empty or end it with a comma.
pub fn without_blank_urls(mut urls: Vec<String>) -> Vec<String> {
    urls.retain(|url| !url.trim().is_empty());
    urls
}

#[derive(Args)]
pub struct Init {
    /// The name by which peers will know this site [default: the machine's name]
    #[arg(long)]
    name: Option<String>,
    /// The URL at which peers reach this site, such as https://paris.example.com:9078. Omit it if the site
    /// only connects outward
    #[arg(long, value_name = "URL")]
    peer_url: Option<String>,
    /// The folder for the key and certificate. Each folder gets its own pair [default: the key folder]
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// Give this database a new site id. Use this for a copy of another site's database
    #[arg(long)]
    new_site_id: bool,
}

/// Creates this site's key and certificate, and prints the settings for this site and its peers. An existing
/// key is kept, so the command can be run again to see the pin.
pub async fn init(
    Init { name, peer_url, dir, new_site_id }: Init,
    invocation: &Invocation<'_>,
) -> Result<()> {
    let config = invocation.config()?;
    let name = name.unwrap_or_else(|| gethostname::gethostname().to_string_lossy().into_owned());
    rules::identity("name", &name)?;
    let peer_url = peer_url.as_deref().map(parse_peer_url).transpose()?;
    let folder = std::path::absolute(
        dir.map_or_else(|| config.identity.key_dir(), |dir| Ok(files::expand_home(dir)))?,
    )?;
    let cert = folder.join("site.crt");
    let key = folder.join("site.key");
    let written = |file: &PathBuf| format!("cannot write {}", file.display());
    if !cert.exists() {
        let fresh = rcgen::KeyPair::generate()?.serialize_pem();
        files::create_private(&key, fresh.as_bytes()).with_context(|| written(&key))?;
        let host = peer_url
            .as_ref()
            .and_then(|url| url.host_str())
            .map(|host| host.trim_matches(['[', ']']).to_owned());
        let mut params = rcgen::CertificateParams::new(Vec::from_iter(host))?;
        params.distinguished_name.push(rcgen::DnType::CommonName, &name);
        let made = params.self_signed(&rcgen::KeyPair::from_pem(&tls::read(&key)?)?)?;
        files::create_private(&cert, made.pem().as_bytes()).with_context(|| written(&cert))?;
    } else if !key.exists() {
        return Err(Error::conflict(format!(
            "{} has lost its key; remove it to make a new pair",
            cert.display()
        ))
        .into());
    }
    let pin = Pin::from_certificate(&tls::parse_cert_chain(&tls::read(&cert)?, "site.crt")?[0]);

    let mut site = None;
    if new_site_id {
        let db = Db::open(&config.store_location()?, &config.limits).await?;
        journal::set_site_id(&db, site.insert(hex::encode(rand::random::<[u8; 16]>()))).await?;
        db.close().await;
    }
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let mut own = format!(
        "[federation]\ncert = {}\nkey = {}\n",
        quoted(&cert.to_string_lossy()),
        quoted(&key.to_string_lossy())
    );
    let mut for_peers = format!("[[federation.peers]]\nname = {}\n", quoted(&name));
    match &peer_url {
        Some(url) => {
            let host = match url.host() {
                Some(Host::Domain("localhost") | Host::Ipv4(Ipv4Addr::LOCALHOST)) => "",
                Some(Host::Ipv6(Ipv6Addr::LOCALHOST)) => "host = \"::1\"\n",
                Some(Host::Ipv6(_)) => "host = \"::\"\n",
                _ => "host = \"0.0.0.0\"\n",
            };
            own += &format!("{host}port = {}\n", url.port().unwrap_or(DEFAULT_PEER_PORT));
            for_peers += &format!("url = {}\n", quoted(url.as_str().trim_end_matches('/')));
        }
        None => own += "writes = 1\n",
    }
    for_peers += &format!("pins = [\"{pin}\"]\nshare = [{{ tenant = \"default\" }}]\n");
    if invocation.wants_json() {
        let report = json!({ "name": name, "pin": pin, "cert": cert, "key": key, "new_site_id": site, "own_config": own, "peer_config": for_peers });
        return render::print_json(&report);
    }
    let renamed = site.map(|id| format!("# This site's id is now {id}.\n\n"));
    // Without `--peer-url`, the settings would describe a site that only dials out. A site that is already
    // federated is therefore shown only its files and pin.
    if peer_url.is_none() && config.federation.is_enabled() {
        let files = format!("cert  {}\nkey   {}\npin   {pin}\n", cert.display(), key.display());
        return render::print(&(renamed.unwrap_or_default() + &files));
    }
    render::print(&format!(
        "{}# For this site's config.toml:\n{own}\n# For each peer's:\n{for_peers}",
        renamed.unwrap_or_default()
    ))
}

fn parse_peer_url(text: &str) -> Result<url::Url, Error> {
    let url = url::Url::parse(text).ok().filter(|url| url.scheme() == "https" && url.has_host());
    let mut url =
        url.ok_or_else(|| Error::invalid("peer-url", "must look like https://paris.example.com:9078"))?;
    // `Url` drops an explicit `:443` (usual behind an ingress) as the scheme's default, so look for it in the
    // original text.
    if url.port().is_none() && !text.split('/').nth(2).is_some_and(|authority| authority.ends_with(":443")) {
        url.set_port(Some(DEFAULT_PEER_PORT)).ok();
    }
    Ok(url)
}
