use std::path::Path;

use agentry_protocol::{CancellationToken, Filter};
use agentry_workspace::walk::{Ignores, Kind, Walk};
use agentry_workspace::{Workspace, WorkspaceExt};

use crate::Tree;

fn walk(tree: &Tree, folder: &str) -> Walk {
    Walk::new(&tree.workspace, &tree.path(folder))
}

/// The files that it finds, less the ignore files.
fn files(tree: &Tree, walk: Walk) -> Vec<String> {
    let files = walk.run().entries.into_iter().filter(|entry| entry.kind == Kind::File);
    let names = files.map(|entry| tree.workspace.relative(&entry.path).display().to_string());
    names.filter(|name| !name.ends_with("ignore")).collect()
}

#[test]
fn dotfiles_are_in_and_version_control_is_out_in_byte_order() {
    let tree = Tree::new(&["a/b", "a.c", "a0", "B", ".github/ci.yml", ".git/HEAD", "x/.hg/y"]);
    let expected = [".github/ci.yml", "B", "a.c", "a/b", "a0"];
    assert_eq!(files(&tree, walk(&tree, "")), expected);
    assert_eq!(files(&tree, walk(&tree, "").include_ignored(true)), expected);
}

#[test]
fn the_walk_and_single_paths_follow_the_same_rules() {
    let kept = ["a.rs", "nested/x.log", "src/build", "src/keep.log"];
    let ignored = ["a.log", "build/a.rs", "nested/b.tmp", "nested/private", "src/b.log"];
    let tree = Tree::new(&[&kept[..], &ignored[..], &["nested/.git/HEAD"]].concat());
    tree.write(".gitignore", "*.log\nbuild/\n[\n");
    tree.write(".ignore", "*.tmp\n");
    tree.write("src/.gitignore", "!keep.log\n");
    tree.write("nested/.git/info/exclude", "private\n");
    assert_eq!(files(&tree, walk(&tree, "")), kept);
    assert_eq!(walk(&tree, "").run().ignored.len(), ignored.len());
    let mut ignores = Ignores::new(&tree.workspace);
    for path in kept.iter().chain(&ignored) {
        assert_eq!(ignores.contains(&tree.path(path), false), ignored.contains(path), "{path}");
    }
    assert!(ignores.contains(&tree.path("nested/.git/HEAD"), false));
}

#[test]
fn a_subfolder_inherits_rules_unless_it_is_ignored_itself() {
    let tree = Tree::new(&["src/a.log", "src/a.rs", "logs/a.log"]);
    tree.write(".gitignore", "*.log\nlogs\n");
    assert_eq!(files(&tree, walk(&tree, "src")), ["src/a.rs"]);
    assert_eq!(files(&tree, walk(&tree, "logs")), ["logs/a.log"]);
}

#[test]
fn rules_above_the_root_count_only_within_its_repository() {
    let tree = Tree::new(&["a.log", "a.rs"]);
    tree.write("../.gitignore", "*.log\n");
    assert_eq!(files(&tree, walk(&tree, "")), ["a.log", "a.rs"]);
    tree.write("../.git/HEAD", "");
    assert_eq!(files(&tree, walk(&tree, "")), ["a.rs"]);
    // A repository of dotfiles in the home folder must not blind the projects under it.
    tree.write("../.gitignore", "*\n");
    assert_eq!(files(&tree, walk(&tree, "")), ["a.log", "a.rs"]);
    assert!(!Ignores::new(&tree.workspace).contains(&tree.path("a.rs"), false));
}

#[test]
fn an_ignore_file_counts_however_it_was_saved() {
    let utf16: Vec<_> = "\u{FEFF}é\r\nb\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in ["\u{FEFF}é\r\nb".as_bytes(), &utf16] {
        let tree = Tree::new(&["é", "b", "c"]);
        tree.write(".gitignore", content);
        assert_eq!(files(&tree, walk(&tree, "")), ["c"]);
    }
}

#[test]
fn a_fifo_named_like_an_ignore_file_blocks_nothing() {
    let tree = Tree::new(&["a"]);
    let made = std::process::Command::new("mkfifo").arg(tree.path(".gitignore")).status();
    assert!(made.unwrap().success());
    assert_eq!(files(&tree, walk(&tree, "")), ["a"]);
}

#[test]
fn hidden_paths_leave_no_trace() {
    let tree = Tree::new(&["secret/a", "secret.log", "z"]);
    tree.write(".gitignore", "*.log\n");
    let hidden = Filter::new(|path: &Path| path.file_stem().is_some_and(|stem| stem == "secret"));
    let listing = walk(&tree, "").hidden(&hidden).run();
    assert_eq!((listing.entries.len(), listing.ignored.len()), (2, 0));
}

#[test]
fn a_walk_keeps_to_its_limits() {
    let tree = Tree::new(&["a", "b/c", "b/d/e"]);
    tree.link("link", "b");
    assert_eq!(files(&tree, walk(&tree, "").max_depth(2)), ["a", "b/c"]);
    let pruned = Filter::new(|path: &Path| path.ends_with("d"));
    assert_eq!(files(&tree, walk(&tree, "").pruned(pruned)), ["a", "b/c"]);
    assert!(!walk(&tree, "").run().incomplete);
    assert!(walk(&tree, "").max_entries(4).run().incomplete);
    let cancel = CancellationToken::new();
    cancel.cancel();
    assert!(walk(&tree, "").cancel(&cancel).run().incomplete);
}

#[test]
fn an_added_folder_has_its_own_rules() {
    let tree = Tree::new(&["other/a.log", "other/b"]);
    tree.write("other/.gitignore", "*.log\n");
    tree.write("main/.gitignore", "b\n");
    let workspace = Workspace::open(tree.path("main")).unwrap().with_dir(tree.path("other"));
    assert_eq!(files(&tree, Walk::new(&workspace.unwrap(), &tree.path("other"))), ["other/b"]);
}
