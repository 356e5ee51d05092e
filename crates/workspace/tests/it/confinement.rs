use std::fs;

use agentry_protocol::Grant;
use agentry_workspace::{PathError, Workspace, WorkspaceExt};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::Tree;

fn maze() -> Tree {
    let tree = Tree::new(&["src/lib.rs", "src/deep/x", "../app-old/secret"]);
    tree.link("in", "src/deep");
    tree.link("out", "../app-old");
    tree.link("dangling", "../app-old/new");
    tree.link("planned", "src/new.rs");
    tree.link("loop", "loop");
    tree.link("src/up", "..");
    tree.link("../app-old/back", tree.path("src").to_str().unwrap());
    tree
}

fn confine(tree: &Tree, path: &str) -> Result<String, PathError> {
    Ok(tree.workspace.resolve(path)?.confine(&Grant::default())?.to_string())
}

#[test]
fn paths_that_lead_inside_are_named_from_the_root() {
    let tree = maze();
    let absolute = tree.path("src/lib.rs");
    for (given, shown) in [
        ("", "."),
        ("./src//lib.rs", "src/lib.rs"),
        (absolute.to_str().unwrap(), "src/lib.rs"),
        ("../app/src", "src"),
        ("in/../lib.rs", "src/lib.rs"),
        ("planned", "src/new.rs"),
        ("out/back/lib.rs", "src/lib.rs"),
        ("new/folder/../file", "new/file"),
    ] {
        assert_eq!(confine(&tree, given).as_deref(), Ok(shown), "{given}");
    }
}

#[test]
fn paths_that_lead_out_need_a_grant() {
    let tree = maze();
    let mut grant = Grant::default();
    grant.outside_workspace = true;
    for path in ["..", "../app-old/secret", "out/secret", "dangling", "no/../out", "src/up/.."] {
        assert!(matches!(confine(&tree, path), Err(PathError::Outside { .. })), "{path}");
        assert!(tree.workspace.resolve(path).unwrap().confine(&grant).is_ok(), "{path}");
    }
}

#[test]
fn an_added_folder_is_inside() {
    let tree = maze();
    let workspace = tree.workspace.clone().with_dir(tree.path("out")).unwrap();
    assert!(workspace.resolve("../app-old/secret").unwrap().is_inside());
    assert!(!workspace.resolve("..").unwrap().is_inside());
}

#[test]
fn a_symlink_put_in_the_way_after_approval_is_noticed() {
    let tree = maze();
    let location = tree.workspace.resolve("later/secret").unwrap();
    tree.link("later", "../app-old");
    assert!(matches!(location.confine(&Grant::default()), Err(PathError::Moved(_))));
}

#[test]
fn impossible_paths_name_their_fault() {
    let tree = maze();
    assert_eq!(confine(&tree, "loop/x"), Err(PathError::Loop("loop/x".into())));
    assert_eq!(confine(&tree, "a\0b"), Err(PathError::Nul));
    assert_eq!(confine(&tree, &"a/".repeat(3000)), Err(PathError::TooLong));
    assert_eq!(confine(&tree, "~/notes"), Err(PathError::Tilde));
    assert_eq!(confine(&tree, "~notes").as_deref(), Ok("~notes"));
}

#[test]
fn a_root_that_is_no_folder_is_named() {
    let tree = maze();
    let error = |path| Workspace::open(tree.path(path)).unwrap_err().to_string();
    assert!(error("gone").ends_with("gone does not exist"));
    assert!(error("src/lib.rs").ends_with("lib.rs is not a folder"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_is_reached_as_it_is_shown() {
    use std::os::unix::ffi::OsStrExt;
    let tree = Tree::new(&[]);
    let real = tree.path("").join(std::ffi::OsStr::from_bytes(b"caf\xE9"));
    fs::write(&real, "").unwrap();
    assert_eq!(tree.workspace.resolve("caf\u{FFFD}").unwrap().path(), real);
}

#[test]
fn no_generated_path_escapes() {
    let tree = maze();
    let names = ". .. .. src deep in out up back app app-old dangling planned loop secret new";
    let names = prop::sample::select(names.split(' ').collect::<Vec<_>>());
    let config =
        ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() };
    proptest!(config, |(steps in prop::collection::vec(names, 0..7))| {
        let given = steps.join("/");
        let Ok(location) = tree.workspace.resolve(&given) else { return Ok(()) };
        // The kernel is the judge: of the path as given, and of what exists of ours.
        if let Ok(real) = fs::canonicalize(tree.workspace.root().join(&given)) {
            prop_assert_eq!(location.path(), real);
        }
        let existing = location.path().ancestors().find(|path| path.symlink_metadata().is_ok());
        let is_inside = fs::canonicalize(existing.unwrap()).unwrap().starts_with(tree.path(""));
        prop_assert_eq!(location.confine(&Grant::default()).is_ok(), is_inside);
    });
}
