//! Which namespaces a read covers when it is made from inside a project.

use super::{DEFAULT_NAMESPACE, covers, is_session_namespace, levels_below};

/// The namespaces in which `mine` stores exports from chat services. They belong to no project.
pub const EXPORT_NAMESPACES: [&str; 3] = ["chatgpt-export", "claude-export", "slack-export"];

/// Returns the namespaces whose memories also apply in a project: its ancestors, nearest first, and `global`.
pub fn inherited_namespaces(project: &str) -> Vec<&str> {
    let ancestors = project.rmatch_indices('/').map(|(end, _)| &project[..end]);
    ancestors.chain((!covers(DEFAULT_NAMESPACE, project)).then_some(DEFAULT_NAMESPACE)).collect()
}

/// Returns how far a namespace is from a project: 0 for the project and its descendants, and `None` for
/// another project or a session namespace. `records::memories::in_project_view` selects the same namespaces
/// in SQL.
pub fn distance_from(project: &str, namespace: &str) -> Option<usize> {
    // The namespaces of inboxes and shared copies start with `_`.
    let is_of_no_project = namespace == DEFAULT_NAMESPACE
        || EXPORT_NAMESPACES.contains(&namespace)
        || namespace.starts_with('_');
    let distance = covers(project, namespace).then_some(0).or(levels_below(project, namespace));
    distance.or(is_of_no_project.then_some(1)).filter(|_| !is_session_namespace(namespace))
}
