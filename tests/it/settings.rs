//! Flags, variables and `config.toml`.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let site = Site::on_sqlite();
    let creates = |site: &Site, flags: &[&str], file: &str| {
        assert!(!site.path(file).exists());
        site.run(&[flags, &["health"]].concat()).ok();
        assert_eq!(site.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file}");
    };
    site.configure("db = \"~/file.db\"");
    creates(&site, &[], "file.db");
    creates(&site.set("DB", "~/variable.db"), &[], "variable.db");
    creates(&site.set("DB", "~/variable.db"), &["--db", "~/new folder/flag?.db"], "new folder/flag?.db");
    creates(&site.set("NO_CONFIG", "1"), &[], "data/ai-memory/memory.db");
    creates(&site, &["--config", &site.write("other.toml", "db = \"relative.db\"")], "project/relative.db");

    let url = |name: &str| format!("sqlite://{}", site.path(name).display());
    let flag = ["--store-url", &url("url-flag.db")];
    creates(&site, &flag, "url-flag.db");
    let site = site.set("STORE_URL", &url("url-variable.db"));
    creates(&site, &flag, "url-variable.db");
    creates(&site, &["--db", "~/insisted.db"], "insisted.db");
    let secret = site.write("url", format!("\u{feff}{}\r\n", url("url-file.db")));
    let site = site.set("STORE_URL_FILE", &secret);
    std::fs::set_permissions(&secret, PermissionsExt::from_mode(0o644)).unwrap();
    site.run(&["health"]).fails(1, "chmod 600");
    std::fs::set_permissions(&secret, PermissionsExt::from_mode(0o600)).unwrap();
    creates(&site, &flag, "url-file.db");
}

#[test]
fn postgres_can_be_named_by_flag_on_any_command() {
    let Some(postgres) = Site::on_postgres() else { return };
    let (site, url) = (Site::on_sqlite(), postgres.store_url());
    site.run(&["store", "-T", "t", "-c", "c", "--store-url", &url]).ok();
    assert_eq!(site.json(&["--store-url", &url, "health"])["database"], "postgres");
    assert_eq!(postgres.count("memories"), 1);
}

#[test]
fn a_config_file_from_0_10_saved_on_windows_loads() {
    let site = Site::on_sqlite();
    site.configure("\u{feff}schema_version = 2\r\ntier = \"semantic\"\r\ndefault_namespace = \"büro\"\r\nllm_model = \"x\"\r\n\r\n[scoring]\r\nlegacy_scoring = true\r\n");
    assert_eq!(site.json(&["store", "-T", "t", "-c", "c"])["namespace"], "büro");
    assert_eq!(site.run(&["health"]).stderr, "");
    site.configure("[http]\nrequire_apikey = true");
    site.run(&["health"]).fails(0, "`http.require_apikey` is no setting");
}

#[test]
fn a_bad_setting_is_named_and_no_secret_is_shown() {
    let site = Site::on_sqlite();
    site.set("REQUIRE_AGENT_ATTESTATION", "maybe")
        .run(&["health"])
        .fails(1, "AI_MEMORY_REQUIRE_AGENT_ATTESTATION");
    site.set("TIER", "psychic").run(&["health"]).fails(1, "keyword, semantic");
    for url in [
        "mysql://ana:hunter2@127.0.0.1/x".to_owned(),
        format!("postgres://ana:hunter2@127.0.0.1:{}/x", free_port()),
    ] {
        let run = site.set("STORE_URL", &url).run(&["health"]);
        assert!(
            run.code != 0
                && run.stderr.to_lowercase().contains("postgres")
                && !run.stderr.contains("hunter2"),
            "{}",
            run.stderr
        );
    }
    site.configure("# settings\napi_key = \"hunter2\nx = 1");
    assert!(!site.run(&["health"]).fails(1, "config.toml, line 2").contains("hunter2"));
}
