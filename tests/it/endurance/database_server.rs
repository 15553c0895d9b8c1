//! A Postgres URL's security, a server with few connections, and a new password.

use serde_json::json;

use crate::support::certificates::Authority;
use crate::support::postgres::Cluster;
use crate::support::*;

#[test]
fn a_url_that_demands_what_we_lack_is_refused_without_its_values() {
    let site = Site::on_sqlite().set("LOG", "trace");
    for (query, saying) in [
        ("sslpassword=marmot", "`sslpassword`"),
        ("channel_binding=require", "`channel_binding`"),
        ("gssencmode=require", "`gssencmode`"),
        ("require_auth=scram-sha-256", "`require_auth`"),
        ("sslmode=verify-ca", "needs `sslrootcert`"),
        ("sslmod=marmot", "`sslmod`"),
    ] {
        let url = format!("postgres://memory@127.0.0.1:{}/none?{query}", free_port());
        assert!(!site.set("STORE_URL", &url).run(&["list"]).fails(1, saying).contains("marmot"));
    }
    let url = format!("postgres://memory@127.0.0.1:{}/none", free_port());
    site.set("STORE_URL", &url)
        .env("PGCHANNELBINDING", "require")
        .run(&["list"])
        .fails(1, "`channel_binding`");
}

#[test]
fn the_server_is_checked_against_the_roots_that_the_url_names() {
    let (site, authority) = (Site::on_sqlite(), Authority::new("databases"));
    let Some(cluster) = Cluster::guarded(&authority.issue()) else { return };
    let (url, right) =
        (cluster.url("memory", &cluster.new_database()), site.write("right.crt", authority.pem()));
    let wrong = site.write("wrong.crt", Authority::new("another").pem());
    let run = |query: &str| site.set("STORE_URL", &format!("{url}?{query}")).run(&["list"]);
    run("sslmode=require&channel_binding=prefer&connect_timeout=5").ok();
    for mode in ["require", "verify-ca", "verify-full"] {
        run(&format!("sslmode={mode}&sslrootcert={right}")).ok();
        run(&format!("sslmode={mode}&sslrootcert={wrong}")).fails(1, "certificate");
    }
    run("sslmode=verify-full").fails(1, "certificate");
    site.write(".postgresql/root.crt", std::fs::read(&wrong).unwrap());
    run("sslmode=require").fails(1, "certificate");
}

#[test]
fn a_pool_fits_itself_to_what_the_server_allows() {
    let Some(site) = Site::on_postgres() else { return };
    let database = site.inspection_url.rsplit('/').next().unwrap().to_owned();
    site.sql(&format!("ALTER DATABASE {database} CONNECTION LIMIT 6"));
    let load = |daemon: &Api, rounds: usize| {
        std::thread::scope(|scope| {
            let client = |number: usize| {
                scope.spawn(move || {
                    let write = |round| json!({ "title": format!("{number} {round} {}", rand::random::<u32>()), "content": "fact" });
                    let works = |round| daemon.post("/memories", write(round)).status == 201 && daemon.get("/recall?context=fact").status == 200;
                    (0..rounds).all(works)
                })
            };
            Vec::from_iter((0..16).map(client)).into_iter().all(|client| client.join().unwrap())
        })
    };
    let daemon = site.serve_unsigned();
    assert_eq!(daemon.metric("db_max_connections"), Some(5.0));
    assert!(load(&daemon, 4));

    site.sql(&format!("ALTER DATABASE {database} CONNECTION LIMIT 3"));
    site.sql("SELECT pg_terminate_backend(pid)::text FROM pg_stat_activity WHERE datname = current_database() AND usename = 'memory'");
    eventually("the pool has shrunk", || {
        load(&daemon, 1);
        daemon.metric("db_max_connections") == Some(2.0)
    });
    assert!(load(&daemon, 4));
}

#[test]
fn a_new_password_in_the_urls_file_is_used() {
    let Some(cluster) = Cluster::guarded(&Authority::new("databases").issue()) else { return };
    let (site, database) = (Site::on_sqlite(), cluster.new_database());
    let sql = |statement: &str| run_sql(&cluster.url("postgres", &database), statement).unwrap();
    sql("CREATE ROLE guarded LOGIN PASSWORD 'first' IN ROLE memory");
    let url = |password: &str| cluster.url(&format!("guarded:{password}"), &database);
    let daemon = site.set("STORE_URL_FILE", &site.write_private("url", url("first"))).serve_unsigned();
    daemon.store("Before", "x");

    sql("ALTER ROLE guarded PASSWORD 'marmot'");
    assert!(run_sql(&url("first"), "SELECT 1").is_err());
    site.write_private("url", url("marmot"));
    sql("SELECT pg_terminate_backend(pid)::text FROM pg_stat_activity WHERE usename = 'guarded'");
    eventually("it writes again", || {
        daemon.post("/memories", json!({ "title": "After", "content": "x" })).status == 201
    });
    assert!(!daemon.log().contains("marmot"));
}
