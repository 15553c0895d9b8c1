//! Agent-action rules: storing rules that the operator has signed, and checking actions against them.

use ai_memory_core::config::Config;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    ActionDetails, ActionKind, ActionRule, Family, Fields, MEMORY_WRITE, Severity, rules,
};
use ai_memory_core::string_enum;
use ai_memory_store::acl::action_rules::SignedRule;
use ai_memory_store::auth::signing::{attestation, keys, trust};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::WriteTxn;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::VerifyingKey;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::policy::governance_error;
use crate::app::{Command, Method, Op, OpId, RequestContext, With};

const MAX_RULES: usize = 1000;

pub const CHECK_AGENT_ACTION: OpId<With<ActionKindInput, ActionDetails>, CheckActionResponse> =
    OpId::new("check_agent_action");
pub const RULE_LIST: OpId<RuleListRequest, RuleListResponse> = OpId::new("rule_list");
pub const RULE_PUT: OpId<RulePutRequest, ActionRule> = OpId::new("rule_put");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(CHECK_AGENT_ACTION, Access::Read, "Ask whether the rules allow a command or another action", check)
            .ignoring(&["agent_id", "byte_estimate", "scheme"])
.route(Method::Post, "/memory_check_agent_action")
            .tool(Family::Power)
            .example(json!({ "kind": "bash", "command": "git push --force" })),
        Op::new(RULE_LIST, Access::Read, "List the agent-action rules", list)
            .route(Method::Post, "/memory_rule_list")
            .tool(Family::Power)
            .command("rules list", &[]),
        Op::new(RULE_PUT, Access::Admin, "Store a version of a rule that the operator's key has signed", put)
            .route(Method::Put, "/rules")
            // A client may send a rule back with the extra fields that `rule_list` added. The signature
            // covers every field that is stored.
            .lenient_in(&["rule"])
            .example(json!({ "rule": ActionRule { version: 1, enabled: true, ..ActionRule::default_rules()[0].clone() }, "signature": "<base64>" })),
    ]
}

fn operator_key(config: &Config) -> Result<Option<VerifyingKey>> {
    trust::operator_key(config).map_err(|cause| Error::internal(format_args!("{cause:#}")))
}

string_enum! {
    ActionDecision { Allow, Warn, Refuse, Escalate }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ActionVerdict {
    pub decision: ActionDecision,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

fn evaluate(
    config: &Config,
    caller: &Caller,
    kind: ActionKind,
    action: &ActionDetails,
) -> Result<ActionVerdict> {
    let applies = |it: &&SignedRule| {
        it.rule.enabled && !it.rule.removed && it.rule.kind == kind && it.matcher.matches(action)
    };
    let mut matching: Vec<&SignedRule> = caller.acl.action_rules.iter().filter(applies).collect();
    // Without the operator's key the signatures cannot be checked, and the rules are enforced rather than
    // skipped.
    if !matching.is_empty()
        && let Some(key) = operator_key(config)?
    {
        for SignedRule { rule, .. } in matching.extract_if(.., |it| !it.is_signed_by(&key, caller.tenant)) {
            tracing::warn!("skipping the rule {}, which the operator's key has not signed", rule.id);
        }
    }
    let decision_of = |rule: &ActionRule| match rule.severity {
        Severity::Refuse => ActionDecision::Refuse,
        Severity::Escalate => ActionDecision::Escalate,
        Severity::Warn => ActionDecision::Warn,
        Severity::Log => ActionDecision::Allow,
    };
    let matching = || matching.iter().map(|signed| &signed.rule);
    for rule in matching() {
        tracing::info!(
            "a {kind} action of `{}` meets the rule {} ({})",
            caller.principal,
            rule.id,
            rule.severity
        );
    }
    let from = |least| matching().find(|rule| decision_of(rule) >= least);
    let decisive = from(ActionDecision::Refuse).or_else(|| from(ActionDecision::Warn));
    Ok(ActionVerdict {
        decision: decisive.map_or(ActionDecision::Allow, decision_of),
        rule_id: decisive.map(|rule| rule.id.clone()),
        reason: decisive.map(|rule| rule.reason.clone()),
    })
}

/// Fails if an action rule refuses or escalates the write of a memory with these fields.
pub fn check_write(config: &Config, caller: &Caller, fields: &Fields) -> Result<()> {
    if caller.acl.action_rules.is_empty() {
        return Ok(());
    }
    let write = ActionDetails {
        custom_kind: Some(MEMORY_WRITE.to_owned()),
        namespace: Some(fields.namespace.clone()),
        title: Some(fields.title.clone()),
        tier: Some(fields.tier),
        ..ActionDetails::default()
    };
    match evaluate(config, caller, ActionKind::Custom, &write)? {
        ActionVerdict { decision, rule_id: Some(id), reason: Some(reason) }
            if decision >= ActionDecision::Refuse =>
        {
            Err(governance_error(format!("the rule {id} forbids this write: {reason}")))
        }
        _ => Ok(()),
    }
}

#[derive(Deserialize, ToSchema)]
pub struct ActionKindInput {
    kind: ActionKind,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CheckActionResponse {
    pub decision: ActionVerdict,
    pub kind: ActionKind,
    pub agent_id: String,
}

async fn check(
    RequestContext { app, caller, .. }: RequestContext,
    With(ActionKindInput { kind }, action): With<ActionKindInput, ActionDetails>,
) -> Result<CheckActionResponse> {
    action.require_subject(kind)?;
    Ok(CheckActionResponse {
        decision: evaluate(&app.config, &caller, kind, &action)?,
        kind,
        agent_id: caller.agent,
    })
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct RuleListRequest {
    pub kind: Option<ActionKind>,
    /// List only enabled rules.
    #[serde(default)]
    pub enabled_only: bool,
    /// Also list removed rules.
    #[serde(default)]
    pub include_removed: bool,
}

string_enum! {
    /// The state of a rule's signature. An `unverified` rule is enforced, though no operator's key is
    /// available to check it. An `invalid` rule is skipped.
    RuleAttestation { Unsigned, OperatorSigned, Unverified, Invalid }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ListedRule {
    #[serde(flatten)]
    pub rule: ActionRule,
    pub signature_b64: Option<String>,
    pub attest_level: RuleAttestation,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RuleListResponse {
    pub count: usize,
    pub rules: Vec<ListedRule>,
}

async fn list(
    RequestContext { app, caller, .. }: RequestContext,
    wanted: RuleListRequest,
) -> Result<RuleListResponse> {
    let key = operator_key(&app.config)?;
    let stored = &caller.acl.action_rules;
    let listed = |signed: &SignedRule| ListedRule {
        rule: signed.rule.clone(),
        signature_b64: Some(STANDARD.encode(signed.signature.to_bytes())),
        attest_level: match key.map(|key| signed.is_signed_by(&key, caller.tenant)) {
            Some(true) => RuleAttestation::OperatorSigned,
            Some(false) => RuleAttestation::Invalid,
            None => RuleAttestation::Unverified,
        },
    };
    let seeds =
        ActionRule::default_rules().into_iter().filter(|seed| stored.iter().all(|it| it.rule.id != seed.id));
    let seeds =
        seeds.map(|rule| ListedRule { rule, signature_b64: None, attest_level: RuleAttestation::Unsigned });
    let mut rules: Vec<ListedRule> = stored.iter().map(listed).chain(seeds).collect();
    rules.retain(|ListedRule { rule, .. }| {
        wanted.kind.is_none_or(|kind| kind == rule.kind)
            && (rule.enabled || !wanted.enabled_only)
            && (!rule.removed || wanted.include_removed)
    });
    rules.sort_by(|one, other| one.rule.id.cmp(&other.rule.id));
    Ok(RuleListResponse { count: rules.len(), rules })
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct RulePutRequest {
    pub rule: ActionRule,
    /// The operator's signature, in base64, over the message that docs/guides/governance.md describes.
    pub signature: String,
}

async fn put(ctx: RequestContext, RulePutRequest { rule, signature }: RulePutRequest) -> Result<ActionRule> {
    rule.validate()?;
    let signed = SignedRule {
        matcher: rule.compile()?,
        signature: keys::signature_from_field("signature", &signature)?,
        rule,
    };
    let unknown = || {
        attestation::failed(
            "no operator's key is known here; run `rules keygen`, or set AI_MEMORY_OPERATOR_PUBKEY",
        )
    };
    if !signed.is_signed_by(&operator_key(&ctx.app.config)?.ok_or_else(unknown)?, ctx.caller.tenant) {
        return Err(attestation::failed("the rule is not signed by the operator's key"));
    }
    ctx.execute(signed).await
}

impl Command for SignedRule {
    type Outcome = ActionRule;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<ActionRule> {
        let stored = &caller.acl.action_rules;
        match stored.iter().find(|it| it.rule.id == self.rule.id) {
            Some(SignedRule { rule, .. }) if rule.version >= self.rule.version => {
                return Err(Error::conflict(format!(
                    "the rule {} is already at version {}",
                    rule.id, rule.version
                )));
            }
            Some(_) => {}
            None => rules::require(
                stored.len() < MAX_RULES,
                "id",
                format_args!("a tenant may have {MAX_RULES} rules"),
            )?,
        }
        self.put(txn, &caller.principal)?;
        Ok(self.rule.clone())
    }
}
