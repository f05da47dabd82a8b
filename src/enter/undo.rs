//! Records what entering an environment changes, and takes those changes off again.

use super::names::UNDO;
use super::settings::Settings;
use crate::util::Vars;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What entering did to one variable. `None` stands for a variable that is not set.
#[derive(Serialize, Deserialize)]
struct Change {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    was: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    became: Option<String>,
    /// How many entries were put at the front, if it is a search path.
    #[serde(default)]
    added: usize,
}

impl Change {
    /// The value without the environment, for a variable whose value is now `current`.
    fn revert(self, current: Option<String>) -> Option<String> {
        if current == self.became {
            return self.was;
        }
        match current {
            Some(search_path) if self.added > 0 => self.revert_search_path(&search_path),
            _ => current,
        }
    }

    /// Takes the environment's entries off a search path that the user has edited since, and puts
    /// back those that the environment dropped.
    fn revert_search_path(&self, current: &str) -> Option<String> {
        let became = self.became.as_deref().unwrap_or_default();
        let added: Vec<&str> = became.split(':').take(self.added).collect();
        let mut still_there: Vec<&str> = became.split(':').skip(self.added).collect();
        still_there.extend(current.split(':'));

        let mut entries: Vec<&str> = current.split(':').collect();
        entries.retain(|entry| !added.contains(entry));
        for entry in self.was.as_deref().unwrap_or_default().split(':') {
            if !entry.is_empty() && !still_there.contains(&entry) {
                entries.push(entry);
            }
        }
        let search_path = entries.join(":");
        if search_path.is_empty() {
            return None;
        }
        Some(search_path)
    }
}

/// The value of `names::UNDO` with which `restore` turns `after` back into `before`.
pub(super) fn record(before: &Vars, after: &Vars, settings: &Settings) -> String {
    let mut changes = BTreeMap::new();
    let removed = before.keys().filter(|name| !after.contains_key(*name));
    let with_new_values = after.iter().map(|(name, value)| (name, Some(value)));
    for (name, became) in with_new_values.chain(removed.map(|name| (name, None))) {
        let was = before.get(name);
        if was == became {
            continue;
        }
        let change = Change {
            was: was.cloned(),
            became: became.cloned(),
            added: settings.prepend.get(name).map_or(0, Vec::len),
        };
        changes.insert(name, change);
    }
    serde_json::to_string(&changes).expect("strings and numbers can be written as JSON")
}

/// The variables as they would be with no environment. What the user has changed since stays.
pub fn restore(vars: &Vars) -> Vars {
    let mut vars = vars.clone();
    let Some(record) = vars.remove(UNDO) else {
        return vars;
    };
    // A record that cannot be read undoes nothing.
    let changes: BTreeMap<String, Change> = serde_json::from_str(&record).unwrap_or_default();
    for (name, change) in changes {
        if let Some(value) = change.revert(vars.remove(&name)) {
            vars.insert(name, value);
        }
    }
    vars
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_search_path_keeps_the_users_entries_and_regains_the_dropped_ones() {
        let record = r#"{"A":{"was":"/rival:/old","became":"/env:/old","added":1}}"#;
        let vars = Vars::from([
            (UNDO.into(), record.into()),
            ("A".into(), "/mine:/env:/old".into()),
        ]);
        let expected = Vars::from([("A".into(), "/mine:/old:/rival".into())]);
        assert_eq!(restore(&vars), expected);
    }
}
