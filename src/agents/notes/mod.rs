//! What chats and files bring in, and what goes out to files. All of it is ordinary memories.

mod cues;
pub mod digest;
pub mod document;
pub mod extraction;
pub mod keyed;
pub mod mirror;
pub mod remembering;
pub mod selection;

use ai_memory_engine::app::Call;
use ai_memory_store::auth::Viewer;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;

use crate::sessions::Project;

/// What the caller sees in and below a project, archived or not.
fn in_project(call: &Call, Project(name): &Project) -> Sql {
    Viewer::under(memories::on_stage(call.caller.viewer().restrict(memories::select())), name)
}
