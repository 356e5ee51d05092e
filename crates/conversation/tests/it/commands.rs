use agentry_protocol::{Answer, Command, Mode, Restore, Scope};
use agentry_testkit::Turn;
use serde_json::json;

use crate::desk::Desk;

fn touch(path: &str) -> Turn {
    Turn::call("touch", json!({"path": path}))
}

#[tokio::test]
async fn words_and_a_new_mode_reach_the_model_at_its_next_step() {
    let mut desk = Desk::open(Mode::Manual, [touch("a"), touch("b"), Turn::say("ok")]);
    desk.send(Command::Prompt("go".into()));
    let id = desk.next("approval").await["id"].as_u64().unwrap();
    for command in [
        Command::Steer("never mind".into()),
        Command::Recall,
        Command::Steer("b as well".into()),
        Command::SetMode(Mode::Plan),
        Command::SetMode(Mode::Auto),
        Command::Approve(id + 1, Answer::Refuse("a stale answer".into())),
        Command::Approve(id, Answer::Allow(Scope::Once)),
    ] {
        desk.send(command);
    }
    assert_eq!(desk.next("steered").await["text"], "b as well");
    assert_eq!(desk.next("turn_finished").await["changed_files"], json!(["a", "b"]));
    let history = desk.history();
    assert!(history.contains("b as well") && history.contains("Mode: auto."), "{history}");
    assert!(
        !["never mind", "Mode: plan.", "stale"].iter().any(|gone| history.contains(gone)),
        "{history}"
    );
}

#[tokio::test]
async fn an_interrupt_withdraws_the_question_and_drops_what_waits() {
    let mut desk = Desk::open(Mode::Manual, [touch("a"), Turn::say("ok")]);
    desk.send(Command::Prompt("go".into()));
    let id = desk.next("approval").await["id"].clone();
    desk.send(Command::Prompt("queued".into()));
    desk.send(Command::Cancel);
    assert_eq!(desk.next("withdrawn").await["id"], id);
    assert_eq!(desk.next("turn_finished").await["status"], "interrupted");

    desk.send(Command::Steer("with no turn running, this starts one".into()));
    assert_eq!(desk.next("turn_finished").await["answer"], "ok");
    assert!(!desk.history().contains("queued") && !desk.root.join("a").exists());
}

#[tokio::test]
async fn the_model_can_ask_and_a_mention_asks_for_a_subagent() {
    let ask = Turn::call("ask_user", json!({"question": "Which?", "options": ["x", "y"]}));
    let mut desk = Desk::open(Mode::Auto, [ask, Turn::say("ok")]);
    desk.send(Command::Prompt("@explorer look, and mail me@explorer".into()));
    let asked = desk.next("ask").await;
    desk.send(Command::Reply(asked["id"].as_u64().unwrap(), "y".into()));
    assert_eq!(
        (&asked["options"], &desk.next("turn_finished").await["answer"]),
        (&json!(["x", "y"]), &json!("ok"))
    );
    let history = desk.history();
    assert!(history.contains("The user answered: y"), "{history}");
    assert_eq!(history.matches("with type `explorer`").count(), 1);
}

#[tokio::test]
async fn undo_tells_the_model_and_rewind_takes_the_conversation_back_too() {
    for (target, remembered) in [(Restore::Undo, true), (Restore::Rewind(2), false)] {
        let mut desk = Desk::open(
            Mode::Auto,
            [touch("a"), Turn::say("1"), touch("b"), Turn::say("2"), Turn::say("3")],
        );
        desk.prompt("first").await;
        desk.prompt("second").await;
        for apply in [false, true] {
            desk.send(Command::Restore { target, apply });
            assert_eq!(desk.next("restore").await["prompt"], "second");
            assert_eq!(
                (desk.root.join("a").exists(), desk.root.join("b").exists()),
                (true, !apply)
            );
        }
        desk.prompt("third").await;
        let history = desk.history();
        assert_eq!(
            (history.contains("second"), history.contains("The user undid")),
            (remembered, remembered),
            "{history}"
        );
    }
}

#[tokio::test]
async fn a_resumed_session_carries_its_state_through_a_compaction() {
    let mut desk = Desk::open(
        Mode::Auto,
        [touch("a"), Turn::say("1"), Turn::say("The gist."), Turn::say("2")],
    );
    let id = desk.next("ready").await["session"].as_str().unwrap().to_owned();
    desk.prompt("first").await;
    for command in [Command::New, Command::Resume(id), Command::Compact] {
        desk.send(command);
    }
    assert_eq!(
        desk.next("replay").await["events"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["prompt"] == "first")
            .count(),
        1
    );
    desk.prompt("second").await;
    let history = desk.history();
    for kept in ["first", "The gist.", "[completed] make a", "Files you changed: a", "Mode: auto."]
    {
        assert!(history.contains(kept) && !history.contains("touched"), "{kept}: {history}");
    }
}

#[tokio::test]
async fn a_command_that_cannot_be_done_says_why_and_loses_nothing() {
    let mut desk = Desk::open(Mode::Auto, []);
    std::fs::write(desk.root.join("notes.md"), "mine").unwrap();
    for (command, cause) in [
        (Command::Export(Some("notes.md".into())), "Cannot create notes.md"),
        (Command::Resume("nothing".into()), "nothing"),
        (Command::SetModel("x".into()), "no model x"),
        (Command::Prompt(" ".into()), "empty"),
    ] {
        desk.send(command);
        let notice = desk.next("notice").await;
        assert!(
            notice["level"] == "error" && notice["text"].as_str().unwrap().contains(cause),
            "{notice}"
        );
    }
    assert_eq!(std::fs::read_to_string(desk.root.join("notes.md")).unwrap(), "mine");
}

#[tokio::test]
async fn steering_words_larger_than_the_window_never_join_a_running_turn() {
    let ask = Turn::call("ask_user", json!({"question": "Which?"}));
    let mut desk = Desk::open(Mode::Auto, [ask, Turn::say("ok")]);
    desk.send(Command::Prompt("go".into()));
    let asked = desk.next("ask").await;
    desk.send(Command::Steer("flood ".repeat(200_000).into()));
    assert!(desk.next("notice").await["text"].as_str().unwrap().contains("the model's window"));
    desk.send(Command::Reply(asked["id"].as_u64().unwrap(), "y".into()));
    assert_eq!(desk.next("turn_finished").await["answer"], "ok");
    assert!(!desk.history().contains("flood"));
}
