//! Notes: importing knowledge from chats and files, and exporting it to files. All of it is stored as
//! ordinary memories.

pub mod confirmation;
pub mod digest;
pub mod document;
pub mod editing;
pub mod extraction;
pub mod keyed;
pub mod learning;
pub mod mirror;
pub mod selection;

use ai_memory_engine::app::RequestContext;
use ai_memory_store::auth::Viewer;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;

use crate::sessions::Project;

/// Builds a query for the memories that the caller can see in and below a project, including archived ones.
fn select_in_project(ctx: &RequestContext, project: &Project) -> Sql {
    let visible = memories::exclude_session_namespaces(ctx.caller.viewer().restrict(memories::select()));
    if ctx.is_outside_a_project {
        visible.push(" AND namespace").in_list(project.listed_namespaces(ctx))
    } else {
        Viewer::restrict_to_prefix(visible, &project.0)
    }
}
