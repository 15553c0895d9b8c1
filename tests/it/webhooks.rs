//! Webhooks, to receivers on loopback. The rules for other addresses are tested beside the guard.

use serde_json::{Value, json};

use crate::support::events::{Mood, Receiver, hmac};
use crate::support::mcp::Mcp;
use crate::support::*;

on_both_databases!(
    a_webhook_carries_only_what_its_subscriber_may_see,
    what_is_not_taken_is_a_dead_letter_and_can_be_sent_again,
    subscribing_is_checked,
    its_owner_resumes_a_webhook_with_a_new_key;
    slow: a_receiver_that_is_down_slow_and_up_gets_every_event_across_a_kill,
);

fn subscribe(api: &Api, receiver: &Receiver, more: Value) -> String {
    text(
        &api.post("/subscriptions", with(json!({ "url": receiver.url, "secret": "geheim-ü" }), more))
            .expect(201)["id"],
    )
}

fn own(api: &Api) -> Value {
    api.get("/subscriptions").ok()["subscriptions"][0].take()
}

fn a_receiver_that_is_down_slow_and_up_gets_every_event_across_a_kill(site: Site) {
    let (site, receiver) = (site.set("ALLOW_LOOPBACK_WEBHOOKS", "1"), Receiver::new(Mood::Down));
    let (daemon, mut stored) = (site.serve_unsigned(), Vec::new());
    subscribe(&daemon, &receiver, json!({}));
    let mut store =
        |api: &Api| stored.extend((0..5).map(|_| api.store(&rand::random::<u64>().to_string(), "x")));
    store(&daemon);
    eventually("the quick retries are used up", || own(&daemon)["failure_count"].as_u64() >= Some(4));
    receiver.set(Mood::Slow);
    store(&daemon);
    eventually("a post hangs", || !receiver.posts().is_empty());
    drop(daemon);

    let replicas = [site.serve_unsigned(), site.serve_unsigned()];
    store(&replicas[0]);
    eventually("a post has timed out", || own(&replicas[0])["last_error"] == "no answer in 5 s");
    receiver.set(Mood::Answers(204));
    store(&replicas[1]);
    assert_eq!(column(&json!(receiver.wait_for(20)), "memory_id"), stored);
    for post in receiver.posts() {
        let signed = format!("{}.{}", post.headers["x-ai-memory-timestamp"], post.body);
        assert_eq!(post.headers["x-ai-memory-signature"], hmac("geheim-ü", &signed));
        assert_eq!(
            post.body.parse::<Value>().unwrap()["correlation_id"],
            post.headers["x-ai-memory-correlation-id"]
        );
    }
    assert_eq!(
        receiver.posts()[0].headers["x-ai-memory-correlation-id"],
        receiver.wait_for(1)[0]["correlation_id"]
    );
    eventually("all are counted", || own(&replicas[1])["dispatch_count"].as_u64() >= Some(20));
    assert_eq!((site.count("dead_letters"), site.places_holding("geheim")), (0, Vec::new()));
}

fn a_webhook_carries_only_what_its_subscriber_may_see(site: Site) {
    let daemon = site.set("WEBHOOK_NETWORKS", "127.0.0.0/8").serve_tenants();
    let (acme, [his, hers]) =
        (Tenant::create(&daemon, "acme"), [(); 2].map(|()| Receiver::new(Mood::Answers(200))));
    let (ana, issued, shared) = (
        acme.writer("ana"),
        acme.issue("bo", "writer"),
        json!({ "scope": "collective", "namespace": "shop" }),
    );
    subscribe(&daemon.key(&text(&issued["key"])), &his, json!({}));
    subscribe(&ana, &hers, json!({ "events": ["memory_store"], "namespace": "shop", "agent_filter": "ana" }));
    let private = ana.store("Private", "x");
    ana.delete(&format!("/memories/{private}")).ok();
    acme.admin.store_with("Boss", "x", shared.clone());
    ana.store_all([with(json!({ "title": "Bulk", "content": "Marzipan" }), shared.clone())]);
    assert_eq!(column(&json!(his.wait_for(2)), "title"), ["Boss", "Bulk"]);
    assert!(his.posts().iter().all(|post| !post.body.contains("Marzipan")));

    acme.admin.delete(&format!("/keys/{}", text(&issued["id"]))).ok();
    ana.store_with("After", "x", shared);
    assert_eq!(column(&json!(hers.wait_for(2)), "title"), ["Bulk", "After"]);
    assert_eq!(
        acme.admin.get("/subscriptions?all=true").ok()["subscriptions"][0]["last_error"],
        "paused: the API key is revoked; its owner's `subscription-redeliver` resumes it"
    );
    assert_eq!((his.posts().len(), own(&ana)["events"].take()), (2, json!(["memory_store"])));
}

fn what_is_not_taken_is_a_dead_letter_and_can_be_sent_again(site: Site) {
    let daemon = site.set("ALLOW_LOOPBACK_WEBHOOKS", "1").set("WEBHOOK_OUTAGE_SECS", "0").serve_unsigned();
    let (redirecting, broken) = (Receiver::new(Mood::Answers(307)), Receiver::new(Mood::Answers(500)));
    let ids = [&redirecting, &broken].map(|receiver| subscribe(&daemon, receiver, json!({})));
    daemon.store("Lost", "x");
    eventually("both have given up", || site.count("dead_letters") == 2);
    assert!(redirecting.posts().len() == 4 && redirecting.posts().iter().all(|post| post.path == "/hook"));
    let letter =
        daemon.clone().call("subscription_dlq_list", json!({ "subscription_id": ids[1] }))["entries"][0]
            .take();
    assert_has(
        &letter,
        json!({ "event_type": "memory_store", "retry_count": 3, "last_error": "it answered 500 Internal Server Error" }),
    );

    broken.set(Mood::Answers(200));
    daemon.store("Next", "x");
    broken.wait_for(1);
    assert_eq!(site.json(&["subscription-redeliver", "--subscription-id", &ids[1]])["requeued"], 1);
    assert_eq!(broken.wait_for(2)[1]["correlation_id"], letter["correlation_id"]);
    daemon.store("Last", "x");
    broken.wait_for(3);
    let since = json!({ "subscription_id": ids[1], "since": "2020-01-01" });
    assert_eq!(
        column(&daemon.post("/memory_subscription_replay", since.clone()).ok()["events"], "title"),
        ["Lost", "Next", "Last"]
    );
    daemon.post(&format!("/subscriptions/{}/redeliver", ids[1]), since).ok();
    assert_eq!(column(&json!(broken.wait_for(6)), "title"), ["Next", "Lost", "Last", "Lost", "Next", "Last"]);
    assert_eq!(daemon.delete(&format!("/subscriptions/{}", ids[0])).ok()["removed"], true);
    assert_eq!(site.count("dead_letters"), 0);
}

fn subscribing_is_checked(site: Site) {
    let (receiver, strict) = (Receiver::new(Mood::Answers(200)), site.serve_unsigned());
    let webhook = json!({ "url": receiver.url, "secret": "hush" });
    strict.post("/subscriptions", webhook.clone()).blames("url");
    drop(strict);

    let lenient = site.set("ALLOW_LOOPBACK_WEBHOOKS", "1");
    let daemon = lenient.serve_unsigned();
    daemon.post("/subscriptions", json!({ "url": receiver.url })).blames("secret");
    daemon
        .post("/subscriptions", with(webhook.clone(), json!({ "events": "memory_stored" })))
        .blames("events");
    daemon.agent("stranger").post("/subscriptions", webhook).refused(403, "FORBIDDEN");
    drop(daemon);

    let with_a_secret = lenient.set("HMAC_SECRET", "00ff");
    with_a_secret.run(&["subscribe", "--url", &receiver.url]).ok();
    site.run(&["store", "-T", "While no daemon ran", "-c", "x"]).ok();
    let daemon = with_a_secret.serve_unsigned();
    receiver.wait_for(1);
    let post = receiver.posts().remove(0);
    assert_eq!(
        post.headers["x-ai-memory-signature"],
        hmac("00ff", &format!("{}.{}", post.headers["x-ai-memory-timestamp"], post.body))
    );
    eventually("it is counted", || own(&daemon)["dispatch_count"] == 1);
    daemon.stop();

    let daemon = site.set("HMAC_SECRET", "00ff").serve_unsigned();
    daemon.store("After loopback was closed", "x");
    eventually("it is refused", || {
        own(&daemon)["last_error"].as_str().is_some_and(|why| why.contains("public address"))
    });
    assert_eq!(receiver.posts().len(), 1);
}

fn its_owner_resumes_a_webhook_with_a_new_key(site: Site) {
    let daemon = site.set("WEBHOOK_NETWORKS", "127.0.0.0/8").serve_tenants();
    let (acme, receiver) = (Tenant::create(&daemon, "acme"), Receiver::new(Mood::Answers(200)));
    let old = acme.issue("bo", "writer");
    let id = subscribe(&daemon.key(&text(&old["key"])), &receiver, json!({}));
    let new = acme.admin.post(&format!("/keys/{}/rotate", text(&old["id"])), json!({ "grace_secs": 0 })).body;
    let bo = daemon.key(&text(&new["key"]));
    bo.store("Meanwhile", "x");
    assert!(text(&own(&bo)["last_error"]).starts_with("paused"));
    bo.post(&format!("/subscriptions/{id}/redeliver"), json!({})).ok();
    assert_eq!(receiver.wait_for(1)[0]["title"], "Meanwhile");
}
