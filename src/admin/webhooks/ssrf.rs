//! Protects against server-side request forgery (SSRF), by keeping webhooks from reaching the daemon's
//! internal network.

use std::future::Future;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, LazyLock};

use ai_memory_core::config::Subscriptions;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::rules;
use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

const MAX_URL_BYTES: usize = 2048;

fn ranges<const N: usize>(texts: [&str; N]) -> [IpNet; N] {
    texts.map(|text| text.parse().expect("each is a range"))
}

/// Address ranges that are not routed on the internet, or that embed an address which might not be.
static NON_PUBLIC_RANGES: LazyLock<[IpNet; 18]> = LazyLock::new(|| {
    ranges([
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",
        "127.0.0.0/8",
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.0.0.0/24",
        "192.0.2.0/24",
        "192.88.99.0/24",
        "192.168.0.0/16",
        "198.18.0.0/15",
        "198.51.100.0/24",
        "203.0.113.0/24",
        "224.0.0.0/3",
        "2001::/23",
        "2001:db8::/32",
        "2002::/16",
        "3fff::/20",
    ])
});

fn is_public(address: IpAddr) -> bool {
    let is_special = || NON_PUBLIC_RANGES.iter().any(|range| range.contains(&address));
    match address {
        IpAddr::V4(_) => !is_special(),
        // The NAT64 prefix, through which an IPv6-only cluster reaches IPv4 hosts. Check the embedded IPv4
        // address.
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            is_public(Ipv4Addr::from(v6.to_bits() as u32).into())
        }
        IpAddr::V6(v6) => v6.segments()[0] >> 13 == 1 && !is_special(),
    }
}

/// Decides which addresses a webhook may be sent to.
#[derive(Clone)]
pub struct SsrfGuard {
    allowed: Arc<[IpNet]>,
}

impl SsrfGuard {
    pub fn new(settings: &Subscriptions) -> Self {
        let loopback =
            ranges(["127.0.0.0/8", "::1/128"]).into_iter().filter(|_| settings.allow_loopback_webhooks);
        Self { allowed: settings.allowed_networks.iter().map(|network| network.0).chain(loopback).collect() }
    }

    /// Whether a webhook may connect to `address`. HTTPS may go to any public address, but plain HTTP and
    /// non-public addresses need a range that the operator has allowed.
    fn allows(&self, address: IpAddr, is_tls: bool) -> bool {
        let address = address.to_canonical();
        self.allowed.iter().any(|range| range.contains(&address)) || (is_tls && is_public(address))
    }

    /// Validates a webhook's URL as far as is possible without DNS. An IP address in the URL must be checked
    /// here, because it never reaches the resolver.
    pub fn check_url(&self, text: &str) -> Result<Url> {
        rules::text("url", text, MAX_URL_BYTES)?;
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Error::invalid("url", "must look like https://example.com/hook"))?;
        rules::require(
            url.username().is_empty() && url.password().is_none(),
            "url",
            "must hold no password; use `secret`",
        )?;
        let is_tls = url.scheme() == "https";
        let is_allowed = match url.host() {
            Some(Host::Ipv4(address)) => self.allows(address.into(), is_tls),
            Some(Host::Ipv6(address)) => self.allows(address.into(), is_tls),
            Some(Host::Domain(name))
                if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") =>
            {
                self.allows(Ipv4Addr::LOCALHOST.into(), is_tls)
            }
            _ => is_tls || !self.allowed.is_empty(),
        };
        rules::require(is_allowed, "url", BlockedAddress)?;
        Ok(url)
    }

    /// A DNS resolver that drops blocked addresses. The client connects to exactly what it returns, which
    /// prevents DNS rebinding between the check and the connection.
    pub fn resolver<F>(&self, is_tls: bool, look_up: fn(String) -> F) -> impl Resolve + use<F>
    where
        F: Future<Output = io::Result<Vec<SocketAddr>>> + Send + 'static,
    {
        Resolver { guard: self.clone(), is_tls, look_up }
    }
}

pub async fn look_up(name: String) -> io::Result<Vec<SocketAddr>> {
    Ok(tokio::net::lookup_host((name, 0)).await?.collect())
}

/// The error for a blocked webhook address. It omits the address, which would help an outsider to map the
/// internal network.
#[derive(Debug)]
pub struct BlockedAddress;

impl std::fmt::Display for BlockedAddress {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("must be https:// at a public address, or in a range that the operator lists in AI_MEMORY_WEBHOOK_NETWORKS")
    }
}

impl std::error::Error for BlockedAddress {}

struct Resolver<F> {
    guard: SsrfGuard,
    is_tls: bool,
    look_up: fn(String) -> F,
}

impl<F: Future<Output = io::Result<Vec<SocketAddr>>> + Send + 'static> Resolve for Resolver<F> {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.guard.clone();
        let is_tls = self.is_tls;
        let looking = (self.look_up)(name.as_str().to_owned());
        Box::pin(async move {
            let mut addresses = looking.await?;
            addresses.retain(|address| guard.allows(address.ip(), is_tls));
            if addresses.is_empty() {
                Err(BlockedAddress.into())
            } else {
                Ok(Box::new(addresses.into_iter()) as Addrs)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guard(networks: &[&str], allow_loopback_webhooks: bool) -> SsrfGuard {
        let allowed_networks = networks.iter().map(|network| network.parse().unwrap()).collect();
        SsrfGuard::new(&Subscriptions {
            allowed_networks,
            allow_loopback_webhooks,
            ..Subscriptions::default()
        })
    }

    #[test]
    fn only_public_addresses_pass_however_they_are_spelt() {
        let blocked = "127.0.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 0 localhost LOCALHOST. a.localhost 10.1.2.3 172.31.0.1 \
            192.168.0.1 169.254.169.254 100.100.100.200 192.0.0.192 198.19.0.1 224.0.0.1 255.255.255.255 [::1] [::] \
            [::ffff:10.0.0.1] [::10.0.0.1] [64:ff9b::a9fe:a9fe] [64:ff9b:1::1] [2002:a00:1::] [2001::1] [fd00:ec2::254] \
            [fe80::1] [ff02::1] user:secret@example.com";
        for host in blocked.split_whitespace() {
            assert!(guard(&[], false).check_url(&format!("https://{host}/hook")).is_err(), "{host}");
        }
        for host in [
            "example.com",
            "8.8.8.8",
            "172.32.0.1",
            "[2606:4700::1]",
            "[::ffff:8.8.8.8]",
            "[64:ff9b::808:808]",
        ] {
            assert!(guard(&[], false).check_url(&format!("https://{host}/hook")).is_ok(), "{host}");
            assert!(guard(&[], false).check_url(&format!("http://{host}/hook")).is_err(), "{host}");
        }
        assert!(guard(&[], true).check_url("file:///etc/hosts").is_err());
    }

    #[test]
    fn the_operator_opens_only_what_it_names() {
        let passes = |guard: &SsrfGuard, url| guard.check_url(url).is_ok();
        let cluster = guard(&["10.96.0.0/12", "fd00::7"], false);
        let laptop = guard(&[], true);
        assert!(
            ["http://10.96.0.9", "https://[::ffff:10.96.0.9]", "http://[fd00::7]", "http://hooks.svc"]
                .iter()
                .all(|url| passes(&cluster, url))
        );
        assert!(
            !["https://10.0.0.9", "https://127.0.0.1", "https://[fd00::8]", "http://8.8.8.8"]
                .iter()
                .any(|url| passes(&cluster, url))
        );
        assert!(passes(&laptop, "http://localhost:8000") && !passes(&laptop, "https://169.254.169.254"));
    }

    #[tokio::test]
    async fn a_name_leads_only_to_the_addresses_that_pass() {
        async fn stub(name: String) -> io::Result<Vec<SocketAddr>> {
            let addresses = match name.as_str() {
                "public.test" => "8.8.8.8",
                "mixed.test" => "169.254.169.254 8.8.8.8 ::1",
                "cluster.test" => "10.96.0.9",
                _ => "10.0.0.9 ::ffff:127.0.0.1",
            };
            Ok(addresses.split(' ').map(|address| SocketAddr::new(address.parse().unwrap(), 0)).collect())
        }
        for (name, is_tls, expected) in [
            ("public.test", true, Some("8.8.8.8")),
            ("public.test", false, None),
            ("mixed.test", true, Some("8.8.8.8")),
            ("cluster.test", false, Some("10.96.0.9")),
            ("rebound.test", true, None),
        ] {
            let resolved =
                guard(&["10.96.0.0/12"], false).resolver(is_tls, stub).resolve(name.parse().unwrap()).await;
            let addresses =
                resolved.ok().map(|addresses| addresses.map(|it| it.ip().to_string()).collect::<String>());
            assert_eq!(addresses.as_deref(), expected, "{name}");
        }
    }
}
