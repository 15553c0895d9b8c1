//! The rows of the manual's reference of settings, read from the types that `config.toml` is parsed into.

use std::collections::HashMap;

use serde_json::{Value, json};
use utoipa::{PartialSchema, ToSchema};

use super::Config;
use super::environment::{OTHER_VARIABLES, VARIABLES};

/// One key of `config.toml`.
pub struct Setting {
    /// The TOML table that holds the key, such as `[llm]` or `[[auth.issuers]]`. It is empty at the top level.
    pub table: String,
    pub key: String,
    /// The key's type, or the words that it takes.
    pub kind: String,
    pub default: Option<Value>,
    /// The variables that override it.
    pub variables: Vec<String>,
    pub description: String,
}

/// Every key, with the keys of each table together.
pub fn settings() -> Vec<Setting> {
    let mut named = Vec::new();
    Config::schemas(&mut named);
    let schemas = Schemas(named.into_iter().map(|(name, schema)| (name, json!(schema))).collect());
    let mut settings = Vec::new();
    schemas.add_table(&json!(Config::schema()), &[], false, &mut settings);
    settings
}

/// The variables that stand for no single key, each with its description.
pub fn other_variables() -> &'static [(&'static str, &'static str)] {
    OTHER_VARIABLES
}

/// The schemas of the settings' types, by name.
struct Schemas(HashMap<String, Value>);

impl Schemas {
    /// The schema of a key's type, without its reference or its `Option`.
    fn resolve<'a>(&'a self, schema: &'a Value) -> &'a Value {
        let variant =
            schema["oneOf"].as_array().and_then(|variants| variants.iter().find(|it| it["type"] != "null"));
        let named = schema["$ref"].as_str().and_then(|path| self.0.get(path.rsplit('/').next()?));
        variant.or(named).map_or(schema, |inner| self.resolve(inner))
    }

    fn keys<'a>(&'a self, table: &'a Value) -> Vec<(&'a String, &'a Value)> {
        let flattened =
            table["allOf"].as_array().into_iter().flatten().flat_map(|part| self.keys(self.resolve(part)));
        table["properties"].as_object().into_iter().flatten().chain(flattened).collect()
    }

    fn add_table(&self, table: &Value, path: &[&str], is_repeated: bool, settings: &mut Vec<Setting>) {
        let heading = match path.join(".") {
            name if name.is_empty() => name,
            name if is_repeated => format!("[[{name}]]"),
            name => format!("[{name}]"),
        };
        let mut nested = Vec::new();
        for (key, field) in self.keys(table) {
            let schema = self.resolve(field);
            let mut path = [path, &[key]].concat();
            let item = self.resolve(&schema["items"]);
            let entry = self.resolve(&schema["additionalProperties"]);
            if !self.keys(schema).is_empty() {
                nested.push((schema, path, false));
            } else if !self.keys(item).is_empty() {
                nested.push((item, path, true));
            } else if !self.keys(entry).is_empty() {
                path.push("NAME");
                nested.push((entry, path, false));
            } else {
                let annotation = |name: &str| {
                    let variants = field["oneOf"].as_array().into_iter().flatten();
                    [field]
                        .into_iter()
                        .chain(variants)
                        .find_map(|it| it.get(name).filter(|value| !value.is_null()))
                };
                settings.push(Setting {
                    table: heading.clone(),
                    key: key.clone(),
                    kind: self.kind(schema),
                    default: annotation("default")
                        .filter(|it| ![json!([]), json!({}), json!("")].contains(it))
                        .cloned(),
                    variables: variables_of(&path),
                    description: annotation("description")
                        .and_then(Value::as_str)
                        .unwrap_or_default()
                        .to_owned(),
                });
            }
        }
        for (table, path, is_repeated) in nested {
            self.add_table(table, &path, is_repeated, settings);
        }
    }

    fn kind(&self, schema: &Value) -> String {
        // An `Option` has two types, and `null` is the second.
        let name = schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or_default();
        match (name, schema["enum"].as_array()) {
            ("array", _) => format!("list of {}", self.kind(self.resolve(&schema["items"]))),
            ("object", _) => "table".to_owned(),
            (_, Some(words)) => words
                .iter()
                .filter_map(Value::as_str)
                .map(|word| format!("`{word}`"))
                .collect::<Vec<_>>()
                .join(", "),
            ("string", None) => "text".to_owned(),
            _ => name.to_owned(),
        }
    }
}

fn variables_of(path: &[&str]) -> Vec<String> {
    VARIABLES.iter().filter(|(_, key)| *key == path).map(|(name, _)| format!("AI_MEMORY_{name}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_setting_is_described() {
        let silent = settings().into_iter().filter(|setting| setting.description.is_empty());
        assert_eq!(
            silent.map(|it| format!("{} {}", it.table, it.key)).collect::<Vec<_>>(),
            Vec::<String>::new()
        );
    }

    #[test]
    fn every_variable_is_listed_beside_its_key() {
        let listed: Vec<String> = settings().into_iter().flat_map(|setting| setting.variables).collect();
        let missing = VARIABLES
            .iter()
            .map(|(name, _)| *name)
            .filter(|name| !listed.contains(&format!("AI_MEMORY_{name}")));
        assert_eq!(missing.collect::<Vec<_>>(), Vec::<&str>::new());
    }
}
