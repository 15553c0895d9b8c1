//! Changes to pages that wait for a person. No MCP tool decides one.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Audience, Memory, Object, Page, Time};
use ai_memory_core::words;
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::store::{self, PageWrite, version_of};
use crate::sessions::listing::Limit;
use crate::sessions::place::Place;
use crate::sessions::record::{Label, Record};
use crate::sessions::{EXAMPLE_ID, EXAMPLE_PROJECT, placed};

pub fn ops() -> Vec<Op> {
    let of_one = |op: Op| op.example(json!({ "id": EXAMPLE_ID }));
    vec![
        placed(Op::new("proposal_list", Access::Read, "List the proposals that wait", list))
            .route(Method::Get, "/proposals")
            .command("proposals list", &[])
            .example(json!({ "project": EXAMPLE_PROJECT })),
        of_one(Op::new("proposal_get", Access::Read, "Read a proposal, with what it would change", get))
            .route(Method::Get, "/proposals/{id}")
            .command("proposals diff", &["id"]),
        of_one(Op::new(
            "proposal_approve",
            Access::Write,
            "Write a proposal's page, unless that has changed since",
            approve,
        ))
        .route(Method::Post, "/proposals/{id}/approve")
        .authoring(Authoring::Edits)
        .holdable()
        .at_home(home_in)
        .command("proposals approve", &["id"])
        .says("approved {id}, and wrote {path}"),
        of_one(Op::new("proposal_reject", Access::Write, "Reject a proposal", reject))
            .route(Method::Post, "/proposals/{id}/reject")
            .at_home(home_in)
            .command("proposals reject", &["id"])
            .says("rejected {id}"),
    ]
}

fn home_of(id: &str) -> String {
    format!("proposal:{id}")
}

fn home_in(input: &Object) -> Option<String> {
    input.get("id")?.as_str().map(home_of)
}

words! {
    #[derive(Default)]
    ProposalState { #[default] Pending, Approved, Rejected }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = ProposalTerms)]
pub(crate) struct Proposal {
    pub state: ProposalState,
    pub path: String,
    pub rationale: String,
    /// Quotes that were found in the session.
    pub evidence: Vec<String>,
    pub confidence: f64,
    /// From the scoring command, if there is one.
    pub score: Option<f64>,
    pub session_id: String,
    /// The text that it replaces. Null for a new page.
    pub base_page_id: Option<String>,
    pub proposed_by: String,
    pub decided_by: Option<String>,
    pub decided_at: Option<Time>,
}

impl Label for Proposal {
    const SORT: &str = "proposal";
    const PRIORITY: u8 = 4;

    fn shelf(&self) -> &str {
        self.state.into()
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Proposal)]
pub(crate) struct ProposalView {
    id: String,
    project: String,
    title: String,
    body: String,
    created_at: Time,
    #[serde(flatten)]
    terms: Proposal,
}

impl From<Record<Proposal>> for ProposalView {
    fn from(proposal: Record<Proposal>) -> Self {
        let (project, fields) = (proposal.project().0, proposal.memory.state.fields);
        let created_at = fields.created_at.instant;
        Self {
            id: proposal.memory.id,
            project,
            title: fields.title,
            body: fields.content,
            created_at,
            terms: proposal.label,
        }
    }
}

/// Makes this site the one that decides it.
pub(crate) async fn opened(call: &Call, proposal: Record<Proposal>) -> Result<ProposalView> {
    let mut bundle = Bundle::default();
    bundle.homes.push(home_of(&proposal.memory.id));
    bundle.commit(call).await.map(|_| proposal.into())
}

#[derive(Deserialize, ToSchema)]
struct InState {
    #[serde(default)]
    state: ProposalState,
}

#[derive(Serialize, ToSchema)]
struct Proposals {
    proposals: Vec<ProposalView>,
    count: usize,
}

async fn list(
    call: Call,
    With(place, With(of, limit)): With<Place, With<InState, Limit>>,
) -> Result<Proposals> {
    let found =
        Record::<Proposal>::newest(&call, &place.resolve(&call)?, Some(of.state.into()), limit.within(&call))
            .await?;
    Ok(Proposals { count: found.len(), proposals: found.into_iter().map(Into::into).collect() })
}

#[derive(Deserialize, ToSchema)]
struct OfProposal {
    /// Its whole id.
    id: String,
}

#[derive(Serialize, ToSchema)]
struct ProposalDiff {
    #[serde(flatten)]
    proposal: ProposalView,
    /// Of the page as it is now.
    current_body: Option<String>,
    /// Unified, from that.
    diff: String,
    /// Why it can no longer be approved.
    conflict: Option<&'static str>,
}

async fn target(call: &Call, proposal: &Record<Proposal>) -> Result<(Option<Memory>, Option<&'static str>)> {
    let present = store::at(call, &proposal.project(), &proposal.label.path).await?;
    let conflict = match &present {
        _ if proposal.label.state != ProposalState::Pending => Some("it has been decided already"),
        _ if present.as_ref().map(version_of) != proposal.label.base_page_id => {
            Some("its page has changed since it was proposed")
        }
        Some(page) if Page::of(page.fields()).pinned => {
            Some("its page has been pinned since it was proposed")
        }
        Some(page) if Audience::of(page).scope != proposal.scope() => {
            Some("its page has other readers than it has")
        }
        _ => None,
    };
    Ok((present, conflict))
}

async fn get(call: Call, OfProposal { id }: OfProposal) -> Result<ProposalDiff> {
    let proposal = Record::<Proposal>::get(&call, "id", &id).await?;
    let (present, conflict) = target(&call, &proposal).await?;
    let (current_body, path) = (present.map(|page| page.state.fields.content), &proposal.label.path);
    let diff = ai_memory_core::model::unified_diff(
        path,
        current_body.as_deref().unwrap_or_default(),
        &proposal.memory.fields().content,
    );
    Ok(ProposalDiff { proposal: proposal.into(), current_body, diff, conflict })
}

async fn approve(call: Call, OfProposal { id }: OfProposal) -> Result<ProposalView> {
    let proposal = Record::<Proposal>::get(&call, "id", &id).await?;
    decide(
        &call,
        proposal,
        ProposalState::Approved,
        &Authorship::of_composition(&call, "proposal_approve").await?,
    )
    .await
}

async fn reject(call: Call, OfProposal { id }: OfProposal) -> Result<ProposalView> {
    decide(&call, Record::get(&call, "id", &id).await?, ProposalState::Rejected, &Authorship::of_copy()).await
}

pub(crate) async fn decide(
    call: &Call,
    proposal: Record<Proposal>,
    state: ProposalState,
    authorship: &Authorship,
) -> Result<ProposalView> {
    let ((present, conflict), mut bundle) = (target(call, &proposal).await?, Bundle::default());
    if let Some(why) = conflict
        .filter(|_| state == ProposalState::Approved || proposal.label.state != ProposalState::Pending)
    {
        return Err(Error::conflict(format!("the proposal cannot be {state}: {why}")));
    }
    if state == ProposalState::Approved {
        let (fields, path) = (proposal.memory.fields(), proposal.label.path.clone());
        let write = PageWrite {
            title: Some(fields.title.clone()),
            ..PageWrite::new(path, fields.content.clone(), proposal.scope())
        };
        write.stage(call, &proposal.project(), present.as_ref(), authorship, &mut bundle).await?;
    }
    let label = Proposal {
        state,
        decided_by: Some(call.caller.actor().to_owned()),
        decided_at: Some(Time::now()),
        ..proposal.label.clone()
    };
    bundle.homes.push(home_of(&proposal.memory.id));
    bundle.changes.push(proposal.relabelled(&call.caller, "decide_proposal", &label));
    bundle.commit(call).await.map(|_| Record { label, ..proposal }.into())
}
