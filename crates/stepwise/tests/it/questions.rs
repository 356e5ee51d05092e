use agentry_protocol::Status;
use serde_json::json;

use crate::scene::{NO, Scene, YES, choose, read, run};

const ANSWER: &str = r#"{"action": "answer"}"#;

#[tokio::test]
async fn no_answer_is_on_offer_until_something_is_read() {
    let scene = Scene::new(&[("notes.txt", "the door is red\n"), ("other.txt", "")]);
    let played = scene.play("What colour is the door?", &[&read("notes.txt"), YES, "Red."]).await;
    assert_eq!(played.menu(0), ["read", "search"]);
    assert_eq!(*played.paths(0, "read"), json!(["notes.txt", "other.txt"]));
    assert!(played.asked[1].0.starts_with("notes.txt:\n```text\nthe door is red\n```"));
    assert_eq!((played.finish.status, &*played.finish.answer), (Status::Done, "Red."));
}

#[tokio::test]
async fn a_server_that_ignores_the_schema_does_not_get_a_guess_through() {
    let scene = Scene::new(&[("notes.txt", "the door is red\n")]);
    let guesses = ["It is blue.", ANSWER, &read("door.txt"), &run("rm notes.txt"), ""];
    let played = scene.play("What colour is the door?", &guesses).await;
    assert_eq!((played.finish.status, played.calls.len()), (Status::Failed, 0));
    assert!(played.finish.error.unwrap().starts_with("Nothing of the project was read"));
}

#[tokio::test]
async fn a_name_from_code_is_looked_up_unasked_with_either_set_of_tools() {
    let long = format!("{}def fee_of(order):\n    return 495\n", "x = 1\n".repeat(500));
    let mut scene = Scene::new(&[("rules.py", &long)]);
    for (has_mini_tools, calls) in [
        (false, ["grep_content fee_of", "file_read rules.py"]),
        (true, ["search fee_of", "read_file rules.py"]),
    ] {
        scene.has_mini_tools = has_mini_tools;
        let played = scene.play("What does fee_of return?", &[YES, "495."]).await;
        assert_eq!(played.calls, calls);
        assert!(
            played.asked[0].0.contains("rules.py, lines 491 to 502 of 502:"),
            "{}",
            played.asked[0].0
        );
    }
}

#[tokio::test]
async fn a_short_file_leads_on_to_those_that_it_refers_to() {
    let files = [("Makefile", "all:\n\tpython3 main.py\n"), ("main.py", "import lib.limits\n")];
    let scene = Scene::new(&[files[0], files[1], ("lib/limits.py", "N = 7\n"), ("all.py", "")]);
    let played = scene.play("What does the Makefile do?", &[YES, "Little."]).await;
    assert_eq!(
        played.calls,
        ["file_read Makefile", "file_read main.py", "file_read lib/limits.py"]
    );
}

#[tokio::test]
async fn a_search_that_finds_nothing_or_too_much_is_followed_up_and_never_repeated() {
    let crowded = format!("{}fn order() {{}}\n", "// order\n".repeat(60));
    let scene = Scene::new(&[("a.rs", &crowded), ("b.rs", "const RETRIES: u8 = 7;\n")]);
    let search = |word| choose("search", "word", word);
    let replies = [&*search("retried"), NO, &search("retried"), ANSWER, "Seven."];
    let played = scene.play("How often is it retried?", &replies).await;
    assert_eq!(played.calls, ["grep_content retried", "grep_content retr", "file_read b.rs"]);
    assert!(!played.menu(3).contains(&"search"));

    let played = scene.play("Where is an order made?", &[&search("order"), YES, "In a.rs."]).await;
    assert!(played.asked[1].0.contains("Definitions:\na.rs:61: fn order"), "{}", played.asked[1].0);
    assert!(!played.asked[1].0.contains("a.rs:1:"));
}

#[tokio::test]
async fn a_large_project_is_offered_a_folder_at_a_time() {
    let names: Vec<_> = (0..120).map(|number| format!("src/many/{number}.rs")).collect();
    let mut files: Vec<_> = names.iter().map(|name| (name.as_str(), "")).collect();
    files.extend([("LICENSE", "MIT\n"), ("src/lib.rs", "// Empty.\n")]);
    let replies = [&*read("src/"), &read("src/lib.rs"), YES, "Nothing."];
    let played = Scene::new(&files).play("What is in here?", &replies).await;
    assert_eq!(*played.paths(0, "read"), json!(["LICENSE", "src/"]));
    assert_eq!(*played.paths(1, "read"), json!(["LICENSE", "src/lib.rs", "src/many/"]));
}

#[tokio::test]
async fn a_command_that_did_not_start_is_no_result() {
    let scene = Scene::new(&[("test_a.py", "")]);
    let replies = [&*run("no-such-runner"), &run("ls missing"), &run("exit 1"), YES, "They fail."];
    let played = scene.play("Run the tests.", &replies).await;
    assert!(played.asked[0].0.contains("usually run with `python3 -m"));
    assert!(!played.menu(1).contains(&"answer") && !played.menu(2).contains(&"answer"));
    assert_eq!(played.finish.status, Status::Done);
}

#[tokio::test]
async fn an_answer_in_the_form_of_a_choice_is_asked_for_again() {
    let scene = Scene::new(&[("a.txt", "one\n")]);
    let played = scene.play("What is in a.txt?", &[YES, ANSWER, r#"{"answer": "One."}"#]).await;
    assert_eq!(played.finish.answer, "One.");
    let played = scene.play("What is in a.txt, as JSON?", &[YES, r#"{"word": "one"}"#]).await;
    assert_eq!(played.finish.answer, r#"{"word": "one"}"#);
}
