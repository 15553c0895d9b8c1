//! Proposals: changes to pages that wait for a person's approval. No MCP tool can approve or reject one.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Audience, Memory, Object, Page, Time};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::store::{self, PageWrite, version_of};
use crate::sessions::listing::ListLimit;
use crate::sessions::project_ref::ProjectRef;
use crate::sessions::record::{Record, RecordLabel};
use crate::sessions::{EXAMPLE_ID, EXAMPLE_PROJECT, with_project_options};

pub const PROPOSAL_LIST: OpId<With<ProjectRef, With<ProposalListRequest, ListLimit>>, ProposalListResponse> =
    OpId::new("proposal_list");
pub const PROPOSAL_GET: OpId<ProposalRef, ProposalGetResponse> = OpId::new("proposal_get");
pub const PROPOSAL_APPROVE: OpId<ProposalRef, ProposalView> = OpId::new("proposal_approve");
pub const PROPOSAL_REJECT: OpId<ProposalRef, ProposalView> = OpId::new("proposal_reject");

pub fn ops() -> Vec<Op> {
    let of_one = |op: Op| op.example(json!({ "id": EXAMPLE_ID }));
    vec![
        with_project_options(Op::new(PROPOSAL_LIST, Access::Read, "List the proposals that wait", list))
            .route(Method::Get, "/proposals")
            .command("proposals list", &[])
            .example(json!({ "project": EXAMPLE_PROJECT })),
        of_one(Op::new(PROPOSAL_GET, Access::Read, "Read a proposal, with what it would change", get))
            .route(Method::Get, "/proposals/{id}")
            .command("proposals diff", &["id"]),
        of_one(Op::new(
            PROPOSAL_APPROVE,
            Access::Write,
            "Write a proposal's page, unless that has changed since",
            approve,
        ))
        .route(Method::Post, "/proposals/{id}/approve")
        .authoring(Authoring::Edits)
        .holdable()
        .at_home(home_key_from_input)
        .command("proposals approve", &["id"])
        .prints("approved {id}, and wrote {path}"),
        of_one(Op::new(PROPOSAL_REJECT, Access::Write, "Reject a proposal", reject))
            .route(Method::Post, "/proposals/{id}/reject")
            .at_home(home_key_from_input)
            .command("proposals reject", &["id"])
            .prints("rejected {id}"),
    ]
}

fn home_key(id: &str) -> String {
    format!("proposal:{id}")
}

fn home_key_from_input(input: &Object) -> Option<String> {
    input.get("id")?.as_str().map(home_key)
}

string_enum! {
    #[derive(Default)]
    ProposalState { #[default] Pending, Approved, Rejected }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = ProposalTerms)]
pub struct Proposal {
    pub state: ProposalState,
    pub path: String,
    pub rationale: String,
    /// Supporting quotes that were found in the session.
    pub evidence: Vec<String>,
    pub confidence: f64,
    /// The score from the scoring command, if one is configured.
    pub score: Option<f64>,
    pub session_id: String,
    /// The version of the page that the proposal replaces. Null for a new page.
    pub base_page_id: Option<String>,
    pub proposed_by: String,
    pub decided_by: Option<String>,
    pub decided_at: Option<Time>,
}

impl RecordLabel for Proposal {
    const KIND: &str = "proposal";
    const PRIORITY: u8 = 4;

    fn bucket(&self) -> &str {
        self.state.into()
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Proposal)]
pub struct ProposalView {
    pub id: String,
    pub project: String,
    pub title: String,
    pub body: String,
    pub created_at: Time,
    #[serde(flatten)]
    pub details: Proposal,
}

impl From<Record<Proposal>> for ProposalView {
    fn from(proposal: Record<Proposal>) -> Self {
        let project = proposal.project().0;
        let fields = proposal.memory.state.fields;
        let created_at = fields.created_at.instant;
        Self {
            id: proposal.memory.id,
            project,
            title: fields.title,
            body: fields.content,
            created_at,
            details: proposal.label,
        }
    }
}

/// Makes this site the proposal's home site, where it will be approved or rejected.
pub(crate) async fn claim_home(ctx: &RequestContext, proposal: Record<Proposal>) -> Result<ProposalView> {
    let mut change_set = ChangeSet::default();
    change_set.homes.push(home_key(&proposal.memory.id));
    change_set.commit(ctx).await.map(|_| proposal.into())
}

#[derive(Deserialize, ToSchema)]
pub struct ProposalListRequest {
    #[serde(default)]
    state: ProposalState,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ProposalListResponse {
    pub proposals: Vec<ProposalView>,
    pub count: usize,
}

async fn list(
    ctx: RequestContext,
    With(project_ref, With(filter, limit)): With<ProjectRef, With<ProposalListRequest, ListLimit>>,
) -> Result<ProposalListResponse> {
    let found = Record::<Proposal>::newest(
        &ctx,
        &project_ref.resolve(&ctx)?,
        Some(filter.state.into()),
        limit.page_size(&ctx),
    )
    .await?;
    Ok(ProposalListResponse { count: found.len(), proposals: found.into_iter().map(Into::into).collect() })
}

#[derive(Deserialize, ToSchema)]
pub struct ProposalRef {
    /// The proposal's full id.
    id: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ProposalGetResponse {
    #[serde(flatten)]
    pub proposal: ProposalView,
    /// The page's current body.
    pub current_body: Option<String>,
    /// A unified diff from the page's current body to the proposed body.
    pub diff: String,
    /// The reason why the proposal can no longer be approved, if any.
    pub conflict: Option<String>,
}

/// Loads the page that a proposal would replace, with the reason why the proposal can no longer be approved,
/// if there is one.
async fn load_target_page(
    ctx: &RequestContext,
    proposal: &Record<Proposal>,
) -> Result<(Option<Memory>, Option<&'static str>)> {
    let existing = store::find_by_path(ctx, &proposal.project(), &proposal.label.path).await?;
    let conflict = match &existing {
        _ if proposal.label.state != ProposalState::Pending => Some("it has been decided already"),
        _ if existing.as_ref().map(version_of) != proposal.label.base_page_id => {
            Some("its page has changed since it was proposed")
        }
        Some(page) if Page::from_fields(page.fields()).pinned => {
            Some("its page has been pinned since it was proposed")
        }
        Some(page) if Audience::from_memory(page).scope != proposal.scope() => {
            Some("its page has other readers than it has")
        }
        _ => None,
    };
    Ok((existing, conflict))
}

async fn get(ctx: RequestContext, ProposalRef { id }: ProposalRef) -> Result<ProposalGetResponse> {
    let proposal = Record::<Proposal>::get(&ctx, "id", &id).await?;
    let (existing, conflict) = load_target_page(&ctx, &proposal).await?;
    let current_body = existing.map(|page| page.state.fields.content);
    let path = &proposal.label.path;
    let diff = ai_memory_core::model::unified_diff(
        path,
        current_body.as_deref().unwrap_or_default(),
        &proposal.memory.fields().content,
    );
    Ok(ProposalGetResponse {
        proposal: proposal.into(),
        current_body,
        diff,
        conflict: conflict.map(str::to_owned),
    })
}

async fn approve(ctx: RequestContext, ProposalRef { id }: ProposalRef) -> Result<ProposalView> {
    let proposal = Record::<Proposal>::get(&ctx, "id", &id).await?;
    decide(&ctx, proposal, ProposalState::Approved, &Authorship::verify_composed(&ctx).await?).await
}

async fn reject(ctx: RequestContext, ProposalRef { id }: ProposalRef) -> Result<ProposalView> {
    decide(&ctx, Record::get(&ctx, "id", &id).await?, ProposalState::Rejected, &Authorship::unsigned()).await
}

/// Approves or rejects a proposal. An approval writes the page in the same transaction.
pub(crate) async fn decide(
    ctx: &RequestContext,
    proposal: Record<Proposal>,
    state: ProposalState,
    authorship: &Authorship,
) -> Result<ProposalView> {
    let (existing, conflict) = load_target_page(ctx, &proposal).await?;
    let mut change_set = ChangeSet::default();
    if let Some(why) = conflict
        .filter(|_| state == ProposalState::Approved || proposal.label.state != ProposalState::Pending)
    {
        return Err(Error::conflict(format!("the proposal cannot be {state}: {why}")));
    }
    if state == ProposalState::Approved {
        let fields = proposal.memory.fields();
        let path = proposal.label.path.clone();
        let write = PageWrite {
            title: Some(fields.title.clone()),
            ..PageWrite::new(path, fields.content.clone(), proposal.scope())
        };
        write.stage(ctx, &proposal.project(), existing.as_ref(), authorship, &mut change_set).await?;
    }
    let label = Proposal {
        state,
        decided_by: Some(ctx.caller.actor().to_owned()),
        decided_at: Some(Time::now()),
        ..proposal.label.clone()
    };
    change_set.homes.push(home_key(&proposal.memory.id));
    change_set.changes.push(proposal.label_change(&ctx.caller, "decide_proposal", &label));
    change_set.commit(ctx).await.map(|_| Record { label, ..proposal }.into())
}
