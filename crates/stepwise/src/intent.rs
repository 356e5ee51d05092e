//! Whether a task asks for a change, a command or an answer.

use agentry_protocol::ModelError;
use serde::{Deserialize, Serialize};

use crate::dialogue::Dialogue;
use crate::words;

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
const QUESTION_WORDS: [&str; 6] = ["what", "where", "which", "who", "why", "how"];
const TELL_VERBS: [&str; 6] = ["describe", "explain", "list", "report", "say", "tell"];
const COURTESIES: [&str; 9] =
    ["please", "can", "could", "would", "you", "now", "also", "then", "just"];

impl Intent {
    /// The model is asked only where the wording leaves doubt: it takes ten seconds, and errs on
    /// about one task in seven. The `reminder` is the task, shortened.
    pub(crate) async fn of(
        task: &str,
        reminder: &str,
        dialogue: &mut Dialogue<'_>,
    ) -> Result<Self, ModelError> {
        if let Some(plain) = Self::of_plain_english(task) {
            return Ok(plain);
        }
        let question = format!("{EXAMPLES}\nThe task: {reminder:?}");
        Ok(match dialogue.pick(&question, "kind", &["change", "question", "command"]).await? {
            Some(0) => Self::Change,
            Some(2) => Self::Act,
            // A model that does not even say is not let loose on the files.
            _ => Self::Tell,
        })
    }

    fn of_plain_english(task: &str) -> Option<Self> {
        let task = task.trim().to_lowercase();
        let (first_line, later_lines) = task.split_once('\n').unwrap_or((&task, ""));
        let is_order = |sentence: &&str| !opens_with(sentence, &QUESTION_WORDS);
        if sentences(first_line).filter(is_order).flat_map(clauses).any(orders_a_change) {
            return Some(Self::Change);
        }
        // These may be orders, or part of a question or of pasted text.
        if sentences(first_line)
            .chain(sentences(later_lines))
            .flat_map(clauses)
            .any(orders_a_change)
        {
            return None;
        }
        // The model would work such a result out in its head, and get it wrong.
        if opens_with(&task, &["what"])
            && words::mentions(&task, &["output", "print"])
            && (task.contains('`') || words::paths(&task).next().is_some())
        {
            return Some(Self::Run);
        }
        let asks = |text: &str| opens_with(text, &QUESTION_WORDS) || opens_with(text, &TELL_VERBS);
        if sentences(&task).next().is_some() && sentences(&task).all(asks) {
            return Some(Self::Tell);
        }
        if orders_a_run(&task) {
            let mut orders = sentences(&task).filter(is_order).flat_map(clauses);
            return orders.all(|it| asks(it) || opens_with(it, &RUN_VERBS)).then_some(Self::Run);
        }
        let is_complaint = words::mentions(&task, &["crashes", "fails", "should", "must"]);
        let is_statement = !task.contains('?')
            && !words::mentions(&task, &["if", "whether"])
            && !sentences(&task).flat_map(clauses).any(asks);
        (is_complaint && is_statement).then_some(Self::Change)
    }

    pub(crate) fn may_write(self) -> bool {
        matches!(self, Self::Change | Self::Act)
    }
}

/// Whether any clause of `task` is an order to run something.
pub(crate) fn orders_a_run(task: &str) -> bool {
    let task = task.to_lowercase();
    sentences(&task).flat_map(clauses).any(|clause| opens_with(clause, &RUN_VERBS))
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

fn opens_with(clause: &str, words: &[&str]) -> bool {
    opening(clause).next().is_some_and(|first| words.contains(&first))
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
            ("Explain the bug in a.py and fix it.", Some(Change)),
            ("mean([]) crashes. It should return 0.", Some(Change)),
            ("Tell me what I should read.", Some(Tell)),
            ("How do I build and add a plugin?", None),
            ("What does this do?\nset -e\nls", None),
            ("Run a.py and write its output to out.txt.", None),
            ("Do the tests pass?", None),
            ("Explain main.py. Where is it used?", Some(Tell)),
            ("Run the tests. Which one fails?", Some(Run)),
            ("What does main.py print?", Some(Run)),
            ("Add up the prices.", None),
            ("Why is it slow? It should not be.", None),
            ("Ändere den Port.", None),
            ("", None),
        ] {
            assert_eq!(Intent::of_plain_english(task), intent, "{task}");
        }
    }
}
