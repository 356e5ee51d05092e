use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use agentry_protocol::Filter;
use agentry_tool_search::{Pattern, Search, Workspace, index};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use crate::{Project, seeded};

/// A project that is just large enough to be indexed, and a way to scan it plainly.
fn indexed(files: &[&str]) -> (Project, Workspace) {
    let project = Project::new(files);
    (0..310).for_each(|number| project.write(&format!("pad/{number}"), ""));
    let coverage = index::build(&project.workspace).unwrap();
    assert_eq!((coverage.files, coverage.covered), (310 + files.len(), 310 + files.len()));
    let plain = Workspace::open(project.workspace.root()).unwrap();
    index::disable(&plain);
    (project, plain)
}

fn one_of(choices: &'static str) -> impl Strategy<Value = &'static str> {
    select(choices.split(' ').collect::<Vec<_>>())
}

#[derive(Debug, Clone)]
enum Step {
    Write(&'static str, &'static str),
    Remove(&'static str),
    Rename(&'static str, &'static str),
    Symlink(&'static str, &'static str),
    HardLink(&'static str, &'static str),
    Build,
    Search(&'static str, &'static str),
}

fn step() -> impl Strategy<Value = Step> {
    let path = || one_of("a a.rs a/b a/b/c.rs a/d.rs e e/b/c.rs ../out");
    let text = one_of("alpha bravo alpha_bravo alpha\0");
    let rules = || one_of(".gitignore a/.ignore .git/info/exclude e/.git/HEAD");
    prop_oneof![
        12 => (path(), text).prop_map(|(path, text)| Step::Write(path, text)),
        2 => (rules(), one_of("none *.rs b/ /a")).prop_map(|(path, rule)| Step::Write(path, rule)),
        3 => path().prop_map(Step::Remove),
        1 => rules().prop_map(Step::Remove),
        6 => (path(), path()).prop_map(|(from, to)| Step::Rename(from, to)),
        1 => (path(), path()).prop_map(|(from, to)| Step::Symlink(from, to)),
        1 => one_of("a.rs a/d.rs").prop_map(|from| Step::HardLink(from, "twin")),
        1 => one_of("alpha bravo").prop_map(|text| Step::Write("twin", text)),
        8 => Just(Step::Build),
        10 => (one_of(". . a a/b"), one_of("alpha bravo")).prop_map(|(at, word)| Step::Search(at, word)),
    ]
}

#[test]
fn no_sequence_of_changes_leaves_a_search_stale() {
    proptest!(seeded(8), |(steps in prop::collection::vec(step(), 90))| {
        let (project, plain) = indexed(&[]);
        let path = |path| project.path(path);
        for step in steps {
            // A change that the tree's present shape does not allow simply does not happen.
            let _ = match step {
                Step::Write(file, text) => {
                    let _ = fs::create_dir_all(path(file).parent().unwrap());
                    fs::write(path(file), text)
                }
                Step::Remove(any) => fs::remove_file(path(any)).or(fs::remove_dir_all(path(any))),
                Step::Rename(from, to) => fs::rename(path(from), path(to)),
                Step::Symlink(from, to) => std::os::unix::fs::symlink(path(from), path(to)),
                Step::HardLink(from, to) => fs::hard_link(path(from), path(to)),
                Step::Build => {
                    prop_assert!(index::build(&project.workspace).is_some());
                    continue;
                }
                Step::Search(folder, word) => {
                    let [ours, plain] = [&project.workspace, &plain].map(|workspace| {
                        let search = Search::new(workspace).under(folder);
                        (search.grep(&Pattern::regex(word)), search.named("*.rs").paths())
                    });
                    prop_assert_eq!(ours, plain);
                    continue;
                }
            };
        }
    });
}

#[test]
fn a_write_that_races_with_the_builder_is_found() {
    let (project, _) = indexed(&[]);
    let workspace = &project.workspace;
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for word in (0..60).map(|number| format!("word_{number}_end")) {
                project.write("a", "hay\n".repeat(2000) + &word);
                for _ in 0..2 {
                    let found = Search::new(workspace).containing(&Pattern::literal(&word));
                    assert_eq!(found.unwrap().total, 1, "{word}");
                }
            }
        });
        while !writer.is_finished() {
            index::build(workspace);
            thread::sleep(Duration::from_millis(1));
        }
    });
}

#[test]
fn no_pattern_loses_a_match_to_the_index() {
    let (project, plain) = indexed(&[]);
    let words =
        ["task", "TASK", "ta\u{17F}\u{212A}", "desk", "Été", "étés", "_", " ", "\r\n", "\n"];
    for number in 0..100 {
        let picks = [number, number / 10, number / 30 + number].map(|pick| words[pick % 10]);
        project.write(&format!("words/{number}"), picks.concat());
    }
    project.write("words/wide", b"\xFF\xFEd\0e\0s\0k\0_\0");
    // The word lies across the end of the first block that is read.
    project.write("long", "hay\n".repeat(65_535) + "__desk_task");
    Search::new(&project.workspace).paths().unwrap();
    assert!(index::build(&project.workspace).unwrap().covered > 370);
    let same = |folder, pattern: Pattern| {
        let search = |workspace| Search::new(workspace).under(folder).containing(&pattern).unwrap();
        let found = search(&project.workspace);
        assert_eq!(found, search(&plain), "{pattern:?}");
        found.total
    };
    for regex in ["task", "__desk_task", r"task\n", "desk_", "été", "(?:none)?desk"] {
        assert!(same(".", Pattern::regex(regex).ignore_case(true)) > 0, "{regex}");
    }

    let word = one_of(r"task desk été sk ta _ . \n \s ^ [Tt] ſ").prop_map(String::from);
    let regex = word.prop_recursive(3, 8, 3, |inner| {
        let some = || prop::collection::vec(inner.clone(), 2..4);
        prop_oneof![
            3 => some().prop_map(|parts| parts.concat()),
            1 => some().prop_map(|parts| format!("({})", parts.join("|"))),
            1 => (inner.clone(), one_of("? * + {2}")).prop_map(|(it, n)| format!("({it}){n}")),
        ]
    });
    proptest!(seeded(80), |(regex in regex, ignore_case: bool)| {
        same("words", Pattern::regex(regex).ignore_case(ignore_case));
    });
}

/// The index is proved to be in use by the one change that it is documented not to see.
#[test]
fn a_file_that_is_ruled_out_is_not_read_until_the_index_is_turned_off() {
    let (project, _) = indexed(&["a"]);
    fs::hard_link(project.path("a"), project.path("../twin")).unwrap();
    project.write("../twin", "unannounced");
    assert_eq!(project.grep("unannounced"), "No matches");
    index::disable(&project.workspace);
    assert!(project.grep("unannounced").starts_with("1 match"));
    assert_eq!(index::build(&project.workspace), None);
}

#[test]
fn the_index_hides_and_excludes_what_a_walk_does() {
    let (mut project, plain) = indexed(&["a", "vault/deep/key", "vendor/b", "z/vault", "z/z"]);
    project.context.grant.hidden = Filter::new(|path: &Path| path.ends_with("vault"));
    let glob = json!({"pattern": "**", "exclude": ["vendor", "pad/**"]});
    for workspace in [project.workspace.clone(), plain] {
        project.workspace = workspace;
        assert_eq!(project.paths("glob", glob.clone()), ["a", "z/z"]);
        assert_eq!(
            project.paths("grep_file", json!({"pattern": "needle"})),
            ["a", "vendor/b", "z/z"]
        );
    }
}

#[test]
fn only_a_large_tree_is_indexed_unasked() {
    let (small, large) = (Project::new(&["a"]), Project::new(&[]));
    // No literal speeds up this pattern, and the accent keeps it from the quickest engine.
    let (pattern, text) = (r"\b\w{9}\b", "é hay ".repeat(30));
    // It was small when its changes were first asked for, as before a clone.
    assert_eq!(index::build(&large.workspace), None);
    (0..2500).for_each(|number| large.write(&format!("{}/{number}", number % 50), &text));
    let deadline = Instant::now() + Duration::from_secs(120);
    while index::coverage(&large.workspace).is_none_or(|index| index.covered < 2500) {
        assert!(Instant::now() < deadline);
        assert_eq!([&small, &large].map(|project| project.grep(pattern)), ["No matches"; 2]);
        thread::sleep(Duration::from_millis(500));
    }
    assert_eq!(index::coverage(&small.workspace), None);
}
