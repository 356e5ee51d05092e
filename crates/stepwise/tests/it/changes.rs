use agentry_protocol::Status;
use serde_json::json;

use crate::scene::{NO, Scene, YES, choose, code, edit, run};

const TWO: &str = "def one():\n    return 1\n\n\ndef other(x):\n    return x\n";

#[tokio::test]
async fn only_the_change_is_written_whatever_the_model_alters_in_passing() {
    for (before, written, after) in [
        ("a = 1\nb = 2\n", "# f.py\n\na = 1\n\nb = 2\nc = 3\n", "a = 1\nb = 2\nc = 3\n"),
        ("a = 1  \n\n\nb = 2", "a = 1\n\nb = 2\nc = 3\n", "a = 1  \n\n\nb = 2\nc = 3"),
        ("\u{feff}a = 1\r\nb = 2\r\n", "a = 1\nb = 3\n", "\u{feff}a = 1\r\nb = 3\r\n"),
        ("\n\tport = 1\n\thost = 2\n\n", "port = 1\nhost = 3\n", "\n\tport = 1\n\thost = 3\n\n"),
        ("", "a = 1\n", "a = 1\n"),
    ] {
        let scene = Scene::new(&[("f.txt", before)]);
        let written = code(&written.replace("f.py", "f.txt"));
        let played = scene.play("Change f.txt.", &[&edit("f.txt"), &written, YES, "Done."]).await;
        assert_eq!((played.finish.status, &*scene.read("f.txt")), (Status::Done, after));
    }
}

#[tokio::test]
async fn layout_and_titles_can_be_what_the_task_is_about() {
    for (task, before, after) in [
        ("Remove the trailing spaces in f.txt.", "a = 1  \n", "a = 1\n"),
        ("Bump f.txt.", "# f.txt, version 1\n\na\n", "# f.txt, version 2\n\na\n"),
    ] {
        let scene = Scene::new(&[("f.txt", before)]);
        scene.play(task, &[&edit("f.txt"), &code(after), YES, "Done."]).await;
        assert_eq!(scene.read("f.txt"), after);
    }
}

#[tokio::test]
async fn text_that_holds_code_blocks_is_never_cut_at_one() {
    let text = "# Titel\n\n```\nmake\n```\n\n```sh\nrun\n```\n";
    let fixed = text.replace("Titel", "Title");
    let long_fence = format!("````markdown\n{fixed}````\nTry:\n```sh\ncat README.md\n```");
    let (short_fence, as_json) = (code(&fixed), json!({"text": fixed}).to_string());
    for written in [&[&*long_fence][..], &[&short_fence, &as_json], &[&fixed, &as_json]] {
        let scene = Scene::new(&[("README.md", text)]);
        scene
            .play("Fix the README.", &[&[&*edit("README.md")], written, &[YES, "Done."]].concat())
            .await;
        assert_eq!(scene.read("README.md"), fixed);
    }

    let (scene, indented) = (Scene::new(&[]), "help: |\n  ```\n  make\n  ```\nend: 1\n");
    let create = choose("create", "path", "a.yml");
    scene.play("Create a.yml.", &[&create, &code(indented), YES, "Done."]).await;
    assert_eq!(scene.read("a.yml"), indented);
}

#[tokio::test]
async fn code_that_is_left_out_stays_unless_the_task_removes_it() {
    let scene = Scene::new(&[("f.py", TWO)]);
    let (part, whole) = ("def one():\n    return 2\n", TWO.replace("return 1", "return 2"));
    // Calling it a new file makes no difference.
    let create = choose("create", "path", "./f.py");
    let played =
        scene.play("Change f.py.", &[&create, &code(part), &code(&whole), YES, "Done."]).await;
    assert!(played.asked[2].0.contains("That loses `def other(x):`."));
    assert_eq!(scene.read("f.py"), whole);

    scene.play("Remove other from f.py.", &[&edit("f.py"), &code(part), YES, YES, "Done."]).await;
    assert_eq!(scene.read("f.py"), part);

    let guarded = "def one():\n    check_access()\n    return 1\n";
    let (scene, kept) = (Scene::new(&[("f.py", guarded)]), guarded.replace('1', "2"));
    let played = scene
        .play("Change f.py.", &[&edit("f.py"), &code(part), NO, &code(&kept), YES, "Done."])
        .await;
    assert!(played.asked[2].0.contains("remove or replace `check_access()`?"));
    assert_eq!(scene.read("f.py"), kept);
}

#[tokio::test]
async fn of_many_places_with_a_name_the_one_most_like_the_task_is_shown_and_no_test() {
    let filler = "x\n".repeat(80);
    let code_file = format!("{filler}max_open: usize\n{filler}\nmax_open: 10\n\n{filler}");
    let scene = Scene::new(&[("lib.txt", &code_file), ("tests/a.txt", "max_open(1)\n")]);
    let replies =
        [&*edit("lib.txt"), r#"{"line": "max_open: 10"}"#, &code("max_open: 20\n"), YES, "Done."];
    let played = scene.play("Change max_open from 10 to 20.", &replies).await;
    assert_eq!(played.calls, ["grep_content max_open", "file_read lib.txt", "file_edit lib.txt"]);
    assert_eq!(*played.paths(0, "edit"), json!(["lib.txt"]));
    assert_eq!(scene.read("lib.txt"), code_file.replace("10", "20"));
}

#[tokio::test]
async fn the_end_of_a_long_file_can_be_reached() {
    let text: String = (0..200).map(|number| format!("value{number} = 0\n\n")).collect();
    let scene = Scene::new(&[("f.txt", &text)]);
    let (edit, end) = (edit("f.txt"), r#"{"line": "(the end of the file)"}"#);
    let new = code("value199 = 0\nlast = 1\n");
    scene.play("Append last to f.txt.", &[&edit, end, &edit, end, &new, YES, "Done."]).await;
    assert_eq!(scene.read("f.txt"), text.replace("value199 = 0\n", "value199 = 0\nlast = 1\n"));
}

#[tokio::test]
async fn in_a_long_file_one_block_is_rewritten() {
    let method = |number| format!("    def rule{number}(self):\n        return {number}\n\n");
    let text = format!("class Rules:\n{}", (0..28).map(method).collect::<String>());
    let scene = Scene::new(&[("f.py", &text)]);
    let new = code("def rule9(self):\n    return -9\n");
    let replies = [&*edit("f.py"), r#"{"line": "return 9"}"#, &new, YES, "Done."];
    scene.play("Fix the tenth rule in f.py.", &replies).await;
    assert_eq!(scene.read("f.py"), text.replace("return 9", "return -9"));
}

#[tokio::test]
async fn code_that_does_not_come_in_a_block_is_asked_for_as_json() {
    let scene = Scene::new(&[]);
    let create = choose("create", "path", "new.txt");
    let played = scene
        .play("Create new.txt.", &[&create, &create, r#"{"text": "a\nb"}"#, YES, "Done."])
        .await;
    assert!(played.asked[2].1.schema.is_some());
    assert_eq!(scene.read("new.txt"), "a\nb\n");
}

#[tokio::test]
async fn a_model_that_copies_the_fault_is_asked_to_point_to_it() {
    let scene = Scene::new(&[("f.txt", "We dicsuss\nit.\n")]);
    let (same, words) = (code(&scene.read("f.txt")), r#"{"wrong": "dicsuss", "right": "discuss"}"#);
    scene.play("Fix the typo in f.txt.", &[&edit("f.txt"), &same, words, YES, "Done."]).await;
    assert_eq!(scene.read("f.txt"), "We discuss\nit.\n");
}

#[tokio::test]
async fn a_change_that_is_not_made_is_not_done() {
    let scene = Scene::new(&[("f.py", TWO)]);
    let (same, described) = (code(TWO), "You should return 2.");
    let replies =
        [&*edit("f.py"), &same, &same, described, described, r#"{"action": "answer"}"#, described];
    let played = scene.play("Change f.py.", &replies).await;
    assert_eq!(played.menu(0), ["search", "edit", "create", "run"]);
    assert_eq!(played.menu(3), ["search", "run"]);
    assert_eq!(played.finish.status, Status::Failed);
    assert!(played.finish.error.unwrap().starts_with("No file was changed"));
}

#[tokio::test]
async fn a_command_counts_as_a_change_only_if_it_makes_one() {
    let scene = Scene::new(&[("old.txt", "stale\n")]);
    let played = scene
        .play("Delete old.txt.", &[&run("echo deleted"), &run("rm old.txt"), YES, "Done."])
        .await;
    assert!(!played.menu(1).contains(&"answer"));
    assert_eq!(played.finish.status, Status::Done);
}

#[tokio::test]
async fn each_file_that_the_task_names_is_asked_about() {
    let scene = Scene::new(&[("a.txt", "size 1\n"), ("b.txt", "size 1\n")]);
    let two = code("size 2\n");
    let replies = [&*edit("a.txt"), &two, YES, &two, YES, "Done."];
    let played = scene.play("Set the size to 2 in a.txt and b.txt.", &replies).await;
    assert!(played.asked[1].0.contains("Leave out b.txt."));
    assert_eq!(scene.read("b.txt"), "size 2\n");
}

#[tokio::test]
async fn what_is_to_be_run_afterwards_is_run() {
    let (create, script) = (choose("create", "path", "sum.sh"), code("echo $((6 * 7))\n"));
    let replies = [&*create, &script, &run("sh sum.sh"), YES, "42."];
    let played = Scene::new(&[]).play("Create a script, then run it.", &replies).await;
    assert_eq!(played.menu(2), ["run"]);
}

#[tokio::test]
async fn a_renaming_goes_on_to_each_file_that_the_model_says_it_concerns() {
    let files = [("a.py", "old_name = 1\n"), ("b.py", "print(old_name, my_old_name)\n")];
    let (edit, a, b) =
        (edit("a.py"), code("new_name = 1\n"), code("print(new_name, my_old_name)\n"));
    for (rest, after) in [(&[YES, &b][..], "print(new_name"), (&[NO], "print(old_name")] {
        let scene = Scene::new(&files);
        let played =
            scene.play("Rename old_name.", &[&[&*edit, &a], rest, &[YES, "Done."]].concat()).await;
        assert!(played.asked[2].0.contains("b.py still has `old_name`."));
        assert!(played.finish.status == Status::Done && scene.read("b.py").starts_with(after));
    }
}

#[tokio::test]
async fn a_renaming_that_misses_a_place_in_its_own_file_goes_back_to_it() {
    let scene = Scene::new(&[("a.py", "old_name = 1\nprint(old_name)\n")]);
    let (half, whole) = ("new_name = 1\nprint(old_name)\n", "new_name = 1\nprint(new_name)\n");
    scene
        .play("Rename old_name.", &[&edit("a.py"), &code(half), YES, &code(whole), YES, "Done."])
        .await;
    assert_eq!(scene.read("a.py"), whole);
}

#[tokio::test]
async fn a_change_by_command_to_an_ignored_file_counts_and_so_does_finding_nothing_to_fix() {
    let scene = Scene::new(&[(".ignore", "my.cfg\n"), ("my.cfg", "1\n")]);
    let played = scene.play("Append 2 to my.cfg.", &[&run("echo 2 >> my.cfg"), YES, "Done."]).await;
    assert_eq!(played.finish.status, Status::Done);
    let played =
        scene.play("Run it and fix what fails.", &[&run("true"), YES, "All is well."]).await;
    assert_eq!(played.finish.status, Status::Done);
}

#[tokio::test]
async fn a_failure_is_reproduced_and_must_be_gone_without_a_change_to_the_tests() {
    let files = [("value.txt", "value 1\n"), ("test_value.sh", "grep -q 3 val*.txt\n")];
    let (check, two, three) =
        (run("echo 5 | sh test_value.sh"), code("value 2\n"), code("value 3\n"));
    let edit = edit("value.txt");
    let scene = Scene::new(&files);
    let played = scene
        .play("Fix it, it fails.", &[&check, &edit, &edit, &two, &edit, &three, YES, "Done."])
        .await;
    assert_eq!(played.menu(0), ["run"]);
    assert_eq!(*played.paths(1, "edit"), json!(["value.txt"]));
    assert!(played.asked[4].0.contains("`echo 5 | sh test_value.sh` still fails."));
    assert_eq!(played.calls.iter().filter(|call| call.starts_with("bash")).count(), 3);
    assert_eq!(played.finish.status, Status::Done);

    let replies = [
        &*check,
        &edit,
        &edit,
        &two,
        &run("cat value.txt"),
        &run("sh -c true"),
        "",
        "",
        "",
        "",
        "",
    ];
    let played = Scene::new(&files).play("Fix it, it fails.", &replies).await;
    assert!(
        played
            .finish
            .error
            .unwrap()
            .ends_with("did not finish: `echo 5 | sh test_value.sh` still fails.")
    );
}

#[tokio::test]
async fn an_edit_that_breaks_the_syntax_has_to_be_mended() {
    let scene = Scene::new(&[("f.py", TWO)]);
    let (broken, whole) =
        (TWO.replace("return 1", "return (2"), TWO.replace("return 1", "return 2"));
    let replies = [&*edit("f.py"), &code(&broken), &edit("f.py"), &code(&whole), YES, "Done."];
    let played = scene.play("Change f.py.", &replies).await;
    assert!(played.asked[2].0.contains("f.py has a syntax error."));
    assert_eq!(scene.read("f.py"), whole);
}

#[tokio::test]
async fn where_edits_are_refused_a_change_is_only_planned() {
    let mut scene = Scene::new(&[("f.py", TWO)]);
    scene.may_edit = false;
    let played = scene.play("Change f.py.", &[NO, r#"{"action": "answer"}"#, "Return 2."]).await;
    assert_eq!(played.menu(1), ["search", "run", "answer"]);
    assert_eq!(played.finish.status, Status::Done);
}

#[tokio::test]
async fn a_compaction_does_not_undo_what_is_known_of_the_turn() {
    let mut scene = Scene::new(&[("f.txt", "size 1\n")]);
    scene.is_forgetful = true;
    let replies = [&*edit("f.txt"), &code("size 2\n"), YES, "Done."];
    assert_eq!(scene.play("Change f.txt.", &replies).await.finish.status, Status::Done);
}

#[tokio::test]
async fn a_command_that_had_the_network_is_run_again_with_it() {
    let scene = Scene::new(&[("f.txt", "size 1\n"), ("t.sh", "grep -q 2 f*.txt\n")]);
    let online = json!({"action": "run", "command": "sh t.sh", "network": true}).to_string();
    let replies = [&*online, &edit("f.txt"), &code("size 2\n"), YES, "Done."];
    let played = scene.play("Fix f.txt, it fails.", &replies).await;
    assert_eq!(played.calls.iter().filter(|call| *call == "bash sh t.sh with network").count(), 2);
}
