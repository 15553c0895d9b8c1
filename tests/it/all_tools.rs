//! The 101 tools of ai-memory 0.10.

use serde_json::{Value, json};

use crate::support::examples::{Scene, example_calls, serve};
use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::*;

on_both_databases!(
    ;
    slow: each_can_be_called,
);

const TOOLS: &str = "\
    store recall search list get load_family smart_load update delete forget gc promote capture_turn link \
    get_links verify kg_query kg_timeline kg_invalidate find_paths lineage entity_register \
    entity_get_by_alias get_taxonomy replay pending_list pending_approve pending_reject \
    namespace_set_standard namespace_get_standard namespace_clear_standard subscribe unsubscribe consolidate \
    detect_contradiction check_duplicate auto_tag expand_query inbox share subscription_replay \
    subscription_dlq_list quota_status reflect reflection_origin dependents_of_invalidated export_reflection \
    check_agent_action rule_list offload deref atomise persona persona_generate ingest_multistep \
    calibrate_confidence action_create action_get action_transition action_list action_add_edge action_edges \
    action_frontier action_next lease_acquire lease_renew lease_release lease_get signal_send signal_read \
    signal_inbox signal_thread signal_ack checkpoint_create checkpoint_resolve checkpoint_query \
    checkpoint_verify routine_create routine_freeze routine_run routine_status routine_list capabilities \
    agent_register agent_list session_start stats recall_observations archive_list archive_restore \
    archive_purge archive_stats list_subscriptions notify skill_register skill_list skill_get skill_resource \
    skill_export skill_promote_from_reflection skill_compositional_context";

fn each_can_be_called(site: Site) {
    let (daemon, calls) = (serve(&site), example_calls());
    for tool in TOOLS.split(' ') {
        let call = calls.iter().find(|call| call.id == tool).unwrap_or_else(|| panic!("there is no {tool}"));
        let scene = Scene::new(&daemon, tool, call).furnished(call);
        let said = scene.rightful(call).clone().try_call(tool, scene.aim(call).input);
        assert!(
            said.as_ref().is_ok_and(|said| !said.contains("tier-locked") && !said.contains("llm_error")),
            "{tool}: {said:?}"
        );
    }
}

#[test]
fn all_are_listed_within_their_budget_of_tokens() {
    let listed = |profile| {
        StdioMcp::start(&Site::on_sqlite(), &["--profile", profile]).request("tools/list", json!({}))["result"]["tools"].take()
    };
    let tokens =
        |value: &Value| tiktoken_rs::cl100k_base_singleton().encode_ordinary(&value.to_string()).len();
    let (full, core) = (listed("full"), listed("core"));
    let is_theirs = |tool: &&Value| TOOLS.split(' ').any(|name| tool["name"] == format!("memory_{name}"));
    let theirs = Vec::from_iter(full.as_array().unwrap().iter().filter(is_theirs));
    let largest = full.as_array().unwrap().iter().map(tokens).max().unwrap();
    let costs = [tokens(&json!(theirs)), tokens(&full), largest, tokens(&core)];
    println!("cl100k tokens of the 101, of all, of the largest and of core: {costs:?}");
    assert_eq!(theirs.len(), 101);
    assert!(costs[1] <= 11_000 && largest <= 1500 && costs[3] <= 2000, "{costs:?}");
}
