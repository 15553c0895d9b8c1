//! The `dashboard` command, which opens the web console on a local store or on a daemon.

use std::process::{Command, Stdio};

use ai_memory_server::{daemon, http};
use anyhow::Result;
use clap::Args;
use url::form_urlencoded::Serializer;

use crate::output::render;
use crate::shared_flags::Invocation;

#[derive(Args)]
pub struct Dashboard {
    /// The port on 127.0.0.1. 0 picks a free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// Print the address, and open no browser
    #[arg(long)]
    no_open: bool,
}

pub async fn run(flags: Dashboard, invocation: &Invocation<'_>) -> Result<()> {
    let mut config = invocation.config()?;
    if let Some(daemon) = config.login()?.map(|login| &login.url).or(config.url.as_ref()) {
        ai_memory_core::model::rules::require(
            flags.port == 0,
            "port",
            "has no effect on a daemon, which serves the console",
        )?;
        let url = format!("{}/ui/", daemon.trim_end_matches('/'));
        return flags.show(&url, &url, "");
    }
    // Require a random token, because every user of the machine can reach a loopback port but not all may
    // read the store.
    let token = hex::encode(rand::random::<[u8; 24]>());
    config.auth.launch_token = Some(token.clone());
    let choices = [("name", config.identity.agent_id.clone()), ("tenant", config.tenant.clone())];
    daemon::serve_console(config, flags.port, |address| {
        let link = |key: &str| {
            let chosen = choices.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
            let query = Serializer::new(String::new()).append_pair("key", key).extend_pairs(chosen).finish();
            format!("http://{address}/ui/#/sign-in?{query}")
        };
        flags.show(&link(&token), &link(&http::ticket_for(&token)), "Ctrl-C stops it.\n")
    })
    .await
}

impl Dashboard {
    fn show(&self, printed: &str, opened: &str, more: &str) -> Result<()> {
        render::print(&format!("The console is at {printed}\n{more}"))?;
        if !self.no_open && open_browser(opened).is_err() {
            render::print_warning("no browser could be started; open that address yourself");
        }
        Ok(())
    }
}

fn open_browser(url: &str) -> std::io::Result<()> {
    let chosen = std::env::var("BROWSER").ok().filter(|browser| !browser.is_empty());
    let usual: &[&str] = match std::env::consts::OS {
        "macos" => &["open"],
        "windows" => &["rundll32", "url.dll,FileProtocolHandler"],
        _ => &["xdg-open"],
    };
    let words = chosen.as_deref().map_or(usual.to_vec(), |browser| vec![browser]);
    let mut command = Command::new(words[0]);
    let mut browser = command
        .args(&words[1..])
        .arg(url)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    std::thread::spawn(move || browser.wait());
    Ok(())
}
