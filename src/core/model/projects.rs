//! Which namespaces a read covers when it is made from inside a project.

use super::{DEFAULT_NAMESPACE, covers, is_backstage, levels_below};

/// Where `mine` puts the exports of chat services, which belong to no project.
pub const EXPORT_NAMESPACES: [&str; 3] = ["chatgpt-export", "claude-export", "slack-export"];

/// The namespaces whose memories hold in a project too: its ancestors, nearest first, and `global`.
pub fn inherited_namespaces(project: &str) -> Vec<&str> {
    let ancestors = project.rmatch_indices('/').map(|(end, _)| &project[..end]);
    ancestors.chain((!covers(DEFAULT_NAMESPACE, project)).then_some(DEFAULT_NAMESPACE)).collect()
}

/// How far a namespace is from a project: 0 for the project and what lies below it, and `None` for another
/// project. `records::memories::seen_from` says the same in SQL.
pub fn distance_from(project: &str, namespace: &str) -> Option<usize> {
    // Inboxes and handed-over copies start with `_`.
    let is_of_no_project = namespace == DEFAULT_NAMESPACE
        || EXPORT_NAMESPACES.contains(&namespace)
        || namespace.starts_with('_');
    let distance = covers(project, namespace).then_some(0).or(levels_below(project, namespace));
    distance.or(is_of_no_project.then_some(1)).filter(|_| !is_backstage(namespace))
}
