//! What the harness knows about commands.

use crate::project::Survey;

/// Programs whose exit code says nothing about whether the project works.
const VIEWERS: [&str; 20] = [
    "[", "cat", "cd", "cmp", "diff", "echo", "file", "find", "git", "grep", "head", "ls", "pwd",
    "rg", "sed", "stat", "tail", "test", "wc", "which",
];

pub(crate) fn only_shows(command: &str) -> bool {
    let mut programs =
        command.split(['|', ';', '&']).filter_map(|part| part.split_whitespace().next());
    // What follows the `&` of `2>&1` is no program.
    programs.all(|program| VIEWERS.contains(&program) || program.parse::<u8>().is_ok())
}

/// The usual way to run the tests of a project with these files.
pub(crate) fn for_tests(survey: &Survey) -> Option<String> {
    let has = |name: &str| survey.files.iter().any(|file| file == name);
    let by_manifest =
        [("Cargo.toml", "cargo test"), ("go.mod", "go test ./..."), ("package.json", "npm test")];
    if let Some((_, command)) = by_manifest.iter().find(|(manifest, _)| has(manifest)) {
        return Some((*command).into());
    }
    let test = survey.files.iter().find(|file| file.ends_with(".py") && file.contains("test"))?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    if std::env::split_paths(&path).any(|folder| folder.join("pytest").is_file()) {
        return Some("python3 -m pytest -q".into());
    }
    Some(match test.split_once('/') {
        Some((folder @ ("test" | "tests"), _)) => {
            format!("python3 -m unittest discover -s {folder}")
        }
        _ => "python3 -m unittest".into(),
    })
}
