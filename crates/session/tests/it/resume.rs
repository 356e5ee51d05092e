use std::fs;

use agentry_protocol::{AgentTag, Mode, Outcome, Todo, TodoStatus, ToolKind};
use agentry_session::Error;

use super::*;

fn todos(task: &str) -> Event {
    EventKind::Todos { todos: vec![Todo { task: task.into(), status: TodoStatus::Pending }] }.into()
}

#[test]
fn history_todos_and_usage_come_back() {
    let fixture = Fixture::new();
    let log = fixture.create();
    whole_turn(&log, 1, "First");
    log.record(&todos("Test"));
    log.record(&EventKind::Text { text: "streamed".into() }.into());
    let agent = AgentTag { id: 7, role: "explorer".into() };
    log.child(agent.clone()).append(&Message::user("Look"));
    let mut of_child = replied(5);
    of_child.agent = Some(agent);
    log.record(&of_child);

    let (_, saved) = fixture.open(&close(log));
    assert_eq!(saved.header.as_ref().unwrap().system, "Be brief.");
    assert_eq!(saved.history, [Message::user("First"), say("Done.")]);
    assert_eq!(saved.todos()[0].task, "Test");
    assert_eq!(saved.usage, Usage::new(15, 2));
    assert_eq!((saved.last_turn, saved.last_agent, saved.events.len()), (1, 7, 3));
    assert_eq!(saved.warnings, [""; 0]);
}

#[test]
fn an_open_call_gets_a_result_on_every_resume() {
    let fixture = Fixture::new();
    let log = fixture.create();
    begin_turn(&log, 1, "Go");
    log.append(&calls(&["a", "b"]));
    log.append(&result("a"));
    let (log, first) = fixture.open(&close(log));
    let Message::Tool(filled) = &first.history[3] else { panic!("{first:?}") };
    assert!(filled.call_id == "b" && filled.text.starts_with("Interrupted, outcome unknown"));

    begin_turn(&log, 2, "Go on");
    let (_, second) = fixture.open(&close(log));
    assert_eq!(second.history, [first.history, vec![Message::user("Go on")]].concat());
}

#[test]
fn empty_messages_and_stray_results_are_dropped() {
    let fixture = Fixture::new();
    let log = fixture.create();
    begin_turn(&log, 1, "Go");
    for message in [result("x"), say(" "), calls(&["a"]), result("a"), result("a"), result("y")] {
        log.append(&message);
    }
    let (_, saved) = fixture.open(&close(log));
    assert_eq!(saved.history, [Message::user("Go"), calls(&["a"]), result("a")]);
}

#[test]
fn the_text_of_a_result_is_stored_once() {
    let fixture = Fixture::new();
    let log = fixture.create();
    begin_turn(&log, 1, "Go");
    let finished = EventKind::CallFinished {
        call: "a".into(),
        tool: "bash".into(),
        kind: ToolKind::Execute,
        summary: "ls".into(),
        paths: Vec::new(),
        outcome: Outcome::Ok,
        brief: "exit 0".into(),
        text: "bulk".into(),
        preview: None,
        duration_ms: 1,
    };
    log.record(&finished.into());
    let written = fs::read_to_string(fixture.path(log.id())).unwrap();
    assert!(written.contains("exit 0") && !written.contains("bulk"));
}

#[test]
fn a_rewind_reaches_behind_a_compaction_and_lasts() {
    let fixture = Fixture::new();
    let log = fixture.create();
    whole_turn(&log, 1, "First");
    log.record(&todos("Early"));
    whole_turn(&log, 2, "Second");
    log.record(&todos("Late"));
    log.record(&EventKind::Mode { mode: Mode::Plan }.into());
    log.replace(&[Message::note("Summary")]);
    assert_eq!(log.saved().unwrap().history, [Message::note("Summary")]);

    let rewound = log.rewind(2).unwrap();
    assert_eq!(rewound.history, [Message::user("First"), say("Done.")]);
    assert_eq!(rewound.todos()[0].task, "Early");
    assert_eq!(rewound.events.last().unwrap().kind, EventKind::Mode { mode: Mode::Plan });
    assert_eq!((rewound.last_turn, rewound.usage), (2, Usage::new(20, 2)));
    assert!(matches!(log.rewind(2), Err(Error::NoSuchTurn(2))));

    let (log, reopened) = fixture.open(&close(log));
    assert_eq!(reopened, rewound);
    whole_turn(&log, 3, "Third");
    assert_eq!(log.saved().unwrap().turns().collect::<Vec<_>>(), [(1, "First"), (3, "Third")]);
    assert!(!fixture.store.export(log.id()).unwrap().contains("Second"));
    assert_eq!(log.rewind(3).unwrap().history, rewound.history);
}

#[test]
fn a_version_1_log_still_opens() {
    let fixture = Fixture::new();
    fs::create_dir_all(fixture.path("").parent().unwrap()).unwrap();
    fs::write(fixture.path("old"), include_bytes!("../fixtures/v1.jsonl")).unwrap();
    let (_, saved) = fixture.open("old");
    assert_eq!(saved.warnings, [""; 0]);
    assert_eq!(saved.history, [Message::note("Summary")]);
    assert_eq!(saved.turns().collect::<Vec<_>>(), [(1, "First")]);
    assert_eq!((saved.last_turn, saved.last_agent, saved.usage.cost_usd), (2, 1, Some(0.75)));
    assert_eq!(saved.header.unwrap().tools[0].name, "bash");
}
