//! Parses a Postgres URL, and either gives it the security that libpq would or rejects it. sqlx alone would
//! ignore unknown parameters, and log them with their values.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

const KNOWN_TO_SQLX: &str = "sslmode ssl-mode sslrootcert ssl-root-cert ssl-ca sslcert ssl-cert sslkey ssl-key \
    statement-cache-capacity host hostaddr port dbname user password application_name options";
/// libpq parameters that are accepted and ignored, because they do not affect security.
const IGNORED: &str = "connect_timeout keepalives keepalives_idle keepalives_interval keepalives_count tcp_user_timeout \
    fallback_application_name client_encoding sslsni sslcompression sslnegotiation target_session_attrs \
    load_balance_hosts pgbouncer";
/// libpq security parameters that sqlx does not implement. Each has its environment variable, and the values
/// that are accepted because they require nothing of sqlx.
const UNSUPPORTED_SECURITY_PARAMS: [(&str, &str, &[&str]); 11] = [
    ("channel_binding", "PGCHANNELBINDING", &["prefer", "disable"]),
    ("gssencmode", "PGGSSENCMODE", &["prefer", "disable"]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("requiressl", "PGREQUIRESSL", &["0"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("service", "PGSERVICE", &[]),
    ("sslpassword", "", &[]),
];

/// Converts a URL to connection options. Errors never quote a value, since any value may be a password.
pub fn options(url: &str) -> Result<PgConnectOptions> {
    let invalid = || anyhow!("the store URL is not a valid Postgres URL");
    let mut url = Url::parse(url).map_err(|_| invalid())?;
    let given = BTreeMap::from_iter(url.query_pairs().into_owned());
    let setting = |names: &[&str], variable: &str| {
        let named = names.iter().find_map(|name| given.get(*name).cloned());
        named.or_else(|| std::env::var_os(variable)?.into_string().ok()).filter(|value| !value.is_empty())
    };
    for (name, variable, met) in UNSUPPORTED_SECURITY_PARAMS {
        let advice = match name {
            "channel_binding" => "`sslmode=verify-full` in its place keeps out the same impostors",
            "sslpassword" => "give `sslkey` a key that is not encrypted",
            _ => "remove it if you can do without",
        };
        let is_met = setting(&[name], variable).is_none_or(|value| met.contains(&value.as_str()));
        ensure!(
            is_met,
            "the store URL or its PG… variable sets `{name}`, which this build cannot honour; {advice}"
        );
    }
    let is_for_sqlx =
        |name: &str| KNOWN_TO_SQLX.split(' ').any(|it| it == name) || name.starts_with("options[");
    for name in given.keys() {
        if !is_for_sqlx(name)
            && !IGNORED.split(' ').chain(UNSUPPORTED_SECURITY_PARAMS.map(|it| it.0)).any(|it| it == name)
        {
            // Quote the name only if it looks like a parameter, since it may be the end of a password whose
            // `?` was not escaped.
            let is_a_name =
                !given[name].is_empty() && name.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
            bail!(
                "the store URL has a parameter that this build does not know{}",
                if is_a_name { format!(", `{name}`") } else { String::new() }
            );
        }
    }
    let kept = Vec::from_iter(url.query_pairs().into_owned().filter(|(name, _)| is_for_sqlx(name)));
    url.query_pairs_mut().clear().extend_pairs(kept);
    let options = PgConnectOptions::from_url(&url).map_err(|_| invalid())?;
    let mode = setting(&["sslmode", "ssl-mode"], "PGSSLMODE").map(|mode| mode.parse()).transpose();
    let mode = mode.map_err(|_| anyhow!("PGSSLMODE is no mode of libpq's"))?;
    let options = with_server_verification(
        options,
        mode,
        setting(&["sslrootcert", "ssl-root-cert", "ssl-ca"], "PGSSLROOTCERT"),
    )?;
    Ok(options.extra_float_digits(None).statement_cache_capacity(256).disable_statement_logging())
}

/// Sets up verification of the server's certificate as libpq does. If root certificates are available,
/// `sslmode=require` also verifies against them.
fn with_server_verification(
    options: PgConnectOptions,
    mode: Option<PgSslMode>,
    roots: Option<String>,
) -> Result<PgConnectOptions> {
    let at_home = |name: &str| {
        dirs::home_dir().map(|home| home.join(".postgresql").join(name)).filter(|it| it.exists())
    };
    let roots = roots.or_else(|| Some(at_home("root.crt")?.to_string_lossy().into_owned()));
    match (mode, roots.as_deref()) {
        (None | Some(PgSslMode::VerifyFull), Some("system")) | (Some(PgSslMode::VerifyFull), None) => {
            let pem = |root| {
                format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", STANDARD.encode(root))
            };
            let roots =
                String::from_iter(rustls_native_certs::load_native_certs().certs.into_iter().map(pem));
            Ok(options.ssl_mode(PgSslMode::VerifyFull).ssl_root_cert_from_pem(roots.into_bytes()))
        }
        (_, Some("system")) => bail!("`sslrootcert=system` needs `sslmode=verify-full`"),
        (Some(PgSslMode::VerifyCa), None) => bail!("`sslmode=verify-ca` needs `sslrootcert`"),
        (Some(mode @ (PgSslMode::Require | PgSslMode::VerifyCa | PgSslMode::VerifyFull)), Some(file)) => {
            ensure!(
                at_home("root.crl").is_none(),
                "this build cannot check the revocations in ~/.postgresql/root.crl"
            );
            let mode = if matches!(mode, PgSslMode::Require) { PgSslMode::VerifyCa } else { mode };
            // sqlx also accepts the PEM text itself in the variable, and then has it already.
            Ok(if file.contains("-----BEGIN") { options } else { options.ssl_root_cert(file) }.ssl_mode(mode))
        }
        _ => Ok(options),
    }
}
