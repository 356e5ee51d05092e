//! Whether a task asks for a change, a command or an answer.

use agentry_protocol::ModelError;
use serde::{Deserialize, Serialize};

use crate::dialogue::Dialogue;

/// What the person asks for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Intent {
    Tell,
    Run,
    Change,
    /// A command or a change. The model tells these apart badly until it has looked.
    Act,
}

const EXAMPLES: &str = r#"Sort the task, as in these examples:
"Where is the logo drawn?" question
"The total is wrong" change
"Start the build" command
"How can I turn on colours?" question
"Run the linter and fix its findings" change
"Does it compile?" command
"Write a test for parse" change
"Find the slowest query" question
"Why is it slow? Speed it up" change"#;

const CHANGE_VERBS: [&str; 20] = [
    "add",
    "append",
    "bump",
    "change",
    "correct",
    "create",
    "delete",
    "edit",
    "fix",
    "implement",
    "insert",
    "make",
    "move",
    "refactor",
    "remove",
    "rename",
    "replace",
    "set",
    "turn",
    "update",
];
const RUN_VERBS: [&str; 2] = ["run", "execute"];
const QUESTION_WORDS: [&str; 8] =
    ["what", "where", "which", "who", "why", "how", "explain", "describe"];
const COURTESIES: [&str; 9] =
    ["please", "can", "could", "would", "you", "now", "also", "then", "just"];

impl Intent {
    /// The model is asked only where the wording leaves doubt: it takes ten seconds, and errs on
    /// about one task in seven.
    pub(crate) async fn of(task: &str, dialogue: &mut Dialogue<'_>) -> Result<Self, ModelError> {
        if let Some(plain) = Self::of_plain_english(task) {
            return Ok(plain);
        }
        let question = format!("{EXAMPLES}\nThe task: {task:?}");
        Ok(match dialogue.pick(&question, "kind", &["change", "question", "command"]).await? {
            Some(0) => Self::Change,
            Some(2) => Self::Act,
            // A model that does not even say is not let loose on the files.
            _ => Self::Tell,
        })
    }

    /// An order to change something in any clause, or else nothing but questions and orders to run.
    fn of_plain_english(task: &str) -> Option<Self> {
        let mut intents = Vec::new();
        for sentence in sentences(&task.to_lowercase()) {
            intents.push(match opening(sentence).next().unwrap_or_default() {
                word if QUESTION_WORDS.contains(&word) => Some(Self::Tell),
                _ if clauses(sentence).any(orders_a_change) => return Some(Self::Change),
                word if RUN_VERBS.contains(&word) => Some(Self::Run),
                _ => None,
            });
        }
        let intents: Vec<_> = intents.into_iter().collect::<Option<_>>()?;
        if intents.contains(&Self::Run) { Some(Self::Run) } else { intents.first().copied() }
    }

    pub(crate) fn may_write(self) -> bool {
        matches!(self, Self::Change | Self::Act)
    }
}

/// Whether any clause of `task` is an order to run something.
pub(crate) fn orders_a_run(task: &str) -> bool {
    let task = task.to_lowercase();
    let mut verbs = sentences(&task).flat_map(clauses).filter_map(|clause| opening(clause).next());
    verbs.any(|verb| RUN_VERBS.contains(&verb))
}

fn sentences(task: &str) -> impl Iterator<Item = &str> {
    let sentences = task.split(['\n', '?', '!']).flat_map(|part| part.split(". "));
    sentences.filter(|sentence| sentence.contains(char::is_alphabetic))
}

fn clauses(sentence: &str) -> impl Iterator<Item = &str> {
    sentence.split([',', ';']).flat_map(|part| part.split(" and "))
}

/// The words of `clause`, from the first that is no courtesy.
fn opening(clause: &str) -> impl Iterator<Item = &str> {
    clause.split_whitespace().skip_while(|word| COURTESIES.contains(word))
}

fn orders_a_change(clause: &str) -> bool {
    let mut words = opening(clause);
    // "Add up", "update me" and "make sure" may only ask for an answer.
    words.next().is_some_and(|verb| CHANGE_VERBS.contains(&verb))
        && words.next().is_some_and(|next| !matches!(next, "up" | "me" | "sure"))
}

#[cfg(test)]
mod tests {
    use super::Intent::{self, Change, Run, Tell};

    #[test]
    fn only_plain_wording_settles_it() {
        for (task, intent) in [
            ("Could you please add a flag?", Some(Change)),
            ("Why does main.py crash? Fix it.", Some(Change)),
            ("Run the tests and fix what fails.", Some(Change)),
            ("In a.py, rename x to y", Some(Change)),
            ("How do I build and add a plugin?", Some(Tell)),
            ("Explain main.py. Where is it used?", Some(Tell)),
            ("Run the tests. Which one fails?", Some(Run)),
            ("Add up the prices.", None),
            ("Why is it slow? It should not be.", None),
            ("Ändere den Port.", None),
            ("", None),
        ] {
            assert_eq!(Intent::of_plain_english(task), intent, "{task}");
        }
    }
}
