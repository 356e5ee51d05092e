//! A small self-hosted model is led step by step, under the same permissions as any other.

use std::time::Duration;

use agentry_testkit::{Server, Turn};
use serde_json::{Value, json};

use crate::project::{Project, Ran};

const EDIT: &str = r#"{"action": "edit", "path": "size.txt"}"#;
const CODE: &str = "```text\nsize 2\n```";

/// An Ollama whose model has `size` parameters.
fn ollama(size: &str, turns: impl IntoIterator<Item = Turn>) -> Server {
    let model = json!({"name": "m", "context_length": 32_768, "details": {"parameter_size": size}});
    Server::start(turns)
        .with_page("/api/ps", Turn::raw(200, json!({"models": [model]}).to_string()))
}

fn run(project: &Project, server: &Server, flags: &[&str]) -> Ran {
    let model = ["--provider", "ollama", "--base-url", &server.url(), "-m", "m"];
    Ran::of(project.agent(model).args(["-p", "Set the size in size.txt to 2."]).args(flags))
}

fn project() -> Project {
    Project::new(&[("size.txt", "size 1\n"), ("AGENTS.md", "Sizes are whole numbers.")])
}

#[test]
fn a_small_model_gets_short_requests_that_each_begin_with_the_last() {
    let project = project();
    let server = ollama("3.1B", [EDIT, CODE, r#"{"yes_or_no": "yes"}"#, "It is 2."].map(Turn::say));
    assert_eq!(run(&project, &server, &["--mode", "auto"]).exits(0).stdout, "It is 2.\n");
    assert_eq!(project.read("size.txt"), "size 2\n");

    let requests = server.requests();
    let messages = |request: &Value| request["messages"].as_array().unwrap().clone();
    assert!(requests.windows(2).all(|pair| messages(&pair[1]).starts_with(&messages(&pair[0]))));
    let first = requests[0]["messages"].to_string();
    assert!(first.len() < 1_600 && first.contains("Sizes are whole numbers."), "{first}");
    assert!(requests[0]["tools"].is_null() && requests[0]["response_format"].is_object());

    Ran::of(&mut project.agent(["undo", "--yes"])).exits(0);
    assert_eq!(project.read("size.txt"), "size 1\n");
}

#[test]
fn a_refused_edit_is_never_done() {
    let project = project();
    let server = ollama("3.1B", [EDIT, CODE].map(Turn::say));
    assert!(run(&project, &server, &[]).exits(3).stderr.contains("needed an approval"));

    let excuses = std::iter::repeat_n("I would set it to 2.", 5);
    let server = ollama("3.1B", [EDIT, CODE].into_iter().chain(excuses).map(Turn::say));
    let denied = run(&project, &server, &["--mode", "auto", "--deny", "file_edit"]).exits(1);
    assert!(denied.stderr.contains("No file was changed"), "{denied:#?}");
    assert_eq!(project.read("size.txt"), "size 1\n");
}

#[test]
fn a_wrong_form_of_the_answer_needs_no_more_work_but_a_failing_check_does() {
    let (project, yes) = (project(), r#"{"yes_or_no": "yes"}"#);
    project.write(project.home.join("schema.json"), r#"{"type": "object"}"#);
    let schema = project.home.join("schema.json").display().to_string();
    let server = ollama("3.1B", [EDIT, CODE, yes, "It is 2.", r#"{"size": 2}"#].map(Turn::say));
    let ran = run(&project, &server, &["--mode", "auto", "--output-schema", &schema]).exits(0);
    assert_eq!(ran.json(), json!({"size": 2}));

    project.write("size.txt", "size 1\n");
    let wrong = CODE.replace('2', "3");
    let server =
        ollama("3.1B", [EDIT, &wrong, yes, "Done.", EDIT, CODE, yes, "Done."].map(Turn::say));
    run(&project, &server, &["--mode", "auto", "--check", "grep -q 2 size.txt"]).exits(0);
    assert!(!server.requests()[4]["response_format"].to_string().contains("answer"));
}

#[test]
fn a_large_model_calls_tools_freely_and_so_does_a_small_one_if_told_to() {
    for (size, flags) in [("32B", &[][..]), ("3.1B", &["--stepwise", "off"])] {
        let server = ollama(size, [Turn::say("No.")]);
        run(&project(), &server, flags).exits(0);
        assert!(server.requests()[0]["tools"].as_array().unwrap().len() > 10);
    }
}

#[test]
fn a_slow_model_is_not_silent_without_a_terminal() {
    let server = ollama("32B", [Turn::say("No.").after(Duration::from_secs(11))]);
    let stderr = run(&project(), &server, &["--output", "jsonl"]).exits(0).stderr;
    assert!(stderr.contains("… the model is reading, "), "{stderr}");
}
