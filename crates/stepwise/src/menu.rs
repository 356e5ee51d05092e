//! The actions that are on offer at one step, as the JSON Schema that the server enforces.

use serde_json::{Map, Value, json};

use crate::action::Action;

#[derive(Default)]
pub(crate) struct Menu {
    /// Each action's name, and the schemas of its fields.
    entries: Vec<(String, Map<String, Value>)>,
}

impl Menu {
    /// Offers an action whose `fields` are an object of schemas.
    pub(crate) fn offer(&mut self, name: &str, fields: Value) {
        if let Value::Object(fields) = fields {
            self.entries.push((name.into(), fields));
        }
    }

    /// Offers an action on one of `paths`, or on any path if there is no list.
    pub(crate) fn offer_with_path(&mut self, name: &str, paths: Option<Vec<&String>>) {
        match paths {
            None => self.offer(name, json!({"path": {"type": "string"}})),
            Some(paths) if paths.is_empty() => {}
            Some(paths) => self.offer(name, json!({"path": {"enum": paths}})),
        }
    }

    pub(crate) fn withdraw(&mut self, name: &str) {
        self.entries.retain(|(offered, _)| offered != name);
    }

    pub(crate) fn offers(&self, name: &str) -> bool {
        self.entries.iter().any(|(offered, _)| offered == name)
    }

    /// Whether anything but ending the turn is on offer.
    pub(crate) fn has_work(&self) -> bool {
        let endings = [Action::Answer, Action::GiveUp];
        self.entries.iter().any(|(name, _)| endings.iter().all(|ending| ending.name() != name))
    }

    /// Whether `choice` is on offer. Not every server holds the model to the schema.
    pub(crate) fn allows(&self, choice: &Value) -> bool {
        let is_listed = |(field, schema): (&String, &Value)| {
            schema["enum"].as_array().is_none_or(|listed| listed.contains(&choice[field]))
        };
        let mut entries = self.entries.iter();
        entries.any(|(name, fields)| choice["action"] == **name && fields.iter().all(is_listed))
    }

    pub(crate) fn names(&self) -> String {
        self.entries.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn schema(&self) -> Value {
        let entries = self.entries.iter().map(|(name, fields)| {
            // The name comes first, so that the model chooses it before the fields.
            let mut properties = Map::from_iter([("action".into(), json!({"const": name}))]);
            properties.extend(fields.clone());
            object(properties)
        });
        json!({"anyOf": entries.collect::<Vec<_>>()})
    }
}

/// The schema of an object with exactly these `properties`.
pub(crate) fn object(properties: Map<String, Value>) -> Value {
    let required: Vec<_> = properties.keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
