//! Parses a routine's template of actions and edges, and substitutes arguments for its placeholders.

use std::sync::LazyLock;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, into_object};
use ai_memory_engine::app::Input;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::action::Task;
use super::edges::EdgeType;

const MAX_ACTIONS: usize = 1000;
const MAX_EDGES: usize = 5000;
/// The maximum total size of the substituted arguments. A placeholder can repeat, so a small request could
/// otherwise expand without bound.
const MAX_FILLED_BYTES: usize = 8 << 20;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{\s*([\w.-]+)\s*\}\}").expect("it is valid"));

#[derive(Deserialize, ToSchema)]
pub struct Template {
    #[serde(default)]
    pub actions: Vec<Task>,
    #[serde(default)]
    pub edges: Vec<TemplateEdge>,
}

/// An edge between two of a template's actions, identified by their zero-based indexes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, ToSchema)]
pub struct TemplateEdge {
    pub from: usize,
    pub to: usize,
    #[serde(default, rename = "type", alias = "edge_type")]
    pub edge_type: EdgeType,
}

impl Template {
    /// Parses a template, and checks its size limits and that its edges form no cycle.
    pub fn parse(template: &Value) -> Result<Self> {
        let waits = |action: &Value| ["requires", "gated_by"].iter().any(|member| !action[member].is_null());
        if let Some(place) = template["actions"].as_array().and_then(|actions| actions.iter().position(waits))
        {
            let problem = format_args!("actions[{place}] cannot have `requires` or `gated_by`; give `edges`");
            return Err(Error::invalid("template", problem));
        }
        let mut template = Self::decode(&into_object(template.clone()))
            .map_err(|error| Error::invalid("template", error))?;
        let count = template.actions.len();
        let fail = |why: String| Err(Error::invalid("template", why));
        if count > MAX_ACTIONS || template.edges.len() > MAX_EDGES {
            return fail(format!("may have {MAX_ACTIONS} actions and {MAX_EDGES} edges"));
        }
        if let Some(place) =
            template.edges.iter().position(|edge| edge.from.max(edge.to) >= count || edge.from == edge.to)
        {
            return fail(format!("edges[{place}] must join two of its {count} actions, counted from 0"));
        }
        template.edges.sort();
        template.edges.dedup();
        if template.has_cycle() { fail("its edges form a cycle".to_owned()) } else { Ok(template) }
    }

    fn has_cycle(&self) -> bool {
        let mut in_degrees = vec![0; self.actions.len()];
        let mut followers = vec![Vec::new(); self.actions.len()];
        for edge in self.edges.iter().filter(|edge| edge.edge_type != EdgeType::Sibling) {
            let (dependent, prerequisite) = edge.edge_type.dependent_first(edge.from, edge.to);
            in_degrees[dependent] += 1;
            followers[prerequisite].push(dependent);
        }
        let mut free: Vec<usize> = (0..in_degrees.len()).filter(|place| in_degrees[*place] == 0).collect();
        while let Some(prerequisite) = free.pop() {
            for &dependent in &followers[prerequisite] {
                in_degrees[dependent] -= 1;
                free.extend((in_degrees[dependent] == 0).then_some(dependent));
            }
        }
        in_degrees.iter().any(|count| *count > 0)
    }

    /// Replaces the placeholders in the actions. An argument only becomes a value or part of a string, and is
    /// not itself searched for placeholders.
    pub fn fill(&mut self, arguments: &Object) -> Result<()> {
        let mut substituter = Substituter { arguments, remaining_bytes: MAX_FILLED_BYTES };
        for Task { kind, title, payload, assignee, .. } in &mut self.actions {
            [kind, title].into_iter().chain(assignee).try_for_each(|text| substituter.fill_text(text))?;
            substituter.fill_value(payload)?;
        }
        Ok(())
    }
}

struct Substituter<'a> {
    arguments: &'a Object,
    remaining_bytes: usize,
}

impl<'a> Substituter<'a> {
    fn resolve_argument(&mut self, found: &Captures) -> Result<&'a Value> {
        let name = &found[1];
        let argument = self
            .arguments
            .get(name)
            .ok_or_else(|| Error::invalid("arguments", format_args!("`{name:.64}` is missing")))?;
        let too_much =
            || Error::invalid("arguments", format_args!("would fill in more than {MAX_FILLED_BYTES} bytes"));
        self.remaining_bytes =
            self.remaining_bytes.checked_sub(argument.to_string().len()).ok_or_else(too_much)?;
        Ok(argument)
    }

    fn fill_text(&mut self, text: &mut String) -> Result<()> {
        let mut filled = String::new();
        let mut end = 0;
        for found in PLACEHOLDER.captures_iter(text) {
            let place = found.get_match().range();
            let argument = self.resolve_argument(&found)?;
            filled += &text[end..place.start];
            filled += &argument.as_str().map_or_else(|| argument.to_string(), Into::into);
            end = place.end;
        }
        *text = filled + &text[end..];
        Ok(())
    }

    /// Fills the placeholders in a JSON value. A string that consists of one placeholder is replaced by the
    /// argument itself, whatever its type.
    fn fill_value(&mut self, value: &mut Value) -> Result<()> {
        match value {
            Value::String(text) => {
                match PLACEHOLDER.captures(text).filter(|found| found[0].len() == text.len()) {
                    Some(whole) => *value = self.resolve_argument(&whole)?.clone(),
                    None => self.fill_text(text)?,
                }
            }
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.fill_value(item))?,
            Value::Object(members) => members.values_mut().try_for_each(|member| self.fill_value(member))?,
            _ => {}
        }
        Ok(())
    }
}
