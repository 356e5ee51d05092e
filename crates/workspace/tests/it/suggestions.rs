use std::path::Path;

use agentry_protocol::{Filter, Grant};
use agentry_workspace::WorkspaceExt;

use crate::Tree;

fn missing(tree: &Tree, path: &str) -> String {
    let mut grant = Grant::default();
    grant.hidden = Filter::new(|path: &Path| path.ends_with("secrets"));
    tree.workspace.resolve(path).unwrap().missing(&grant).to_string()
}

#[test]
fn the_nearest_real_path_is_suggested() {
    let tree = Tree::new(&["README.md", "src/main.rs", "src/ui/view.tsx", "lib/net/http.rs"]);
    for (wrong, right) in [
        ("readme.md", "README.md"),
        ("src/mian.rs", "src/main.rs"),
        ("scr/main.rs", "src/main.rs"),
        ("src/ui/view.js", "src/ui/view.tsx"),
        ("net/http.rs", "lib/net/http.rs"),
    ] {
        assert_eq!(missing(&tree, wrong), format!("{wrong} does not exist. Did you mean {right}?"));
    }
    assert_eq!(missing(&tree, "zebra.txt"), "zebra.txt does not exist.");
}

#[test]
fn nothing_hidden_or_outside_is_suggested() {
    let tree = Tree::new(&["secrets/key.pem", "../other/notes.md"]);
    tree.link("vault", "secrets");
    tree.link("other", "../other");
    for wrong in ["key.pem", "secret", "secret/key.pem", "vaults/key.pem", "others/notes.md"] {
        assert_eq!(missing(&tree, wrong), format!("{wrong} does not exist."));
    }
    assert!(missing(&tree, "../other/note.md").ends_with("does not exist."));
}
