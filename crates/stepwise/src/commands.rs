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
    if is_installed("pytest") {
        return Some("python3 -m pytest -q".into());
    }
    Some(match test.split_once('/') {
        Some((folder @ ("test" | "tests"), _)) => {
            format!("python3 -m unittest discover -s {folder}")
        }
        _ => "python3 -m unittest".into(),
    })
}

/// `command` with `python3` for `python`, or the like, where only that is installed. A small model
/// does not think of it, even when it has been told that its program is missing.
pub(crate) fn as_installed(command: &str) -> String {
    let (program, arguments) = command.split_at(command.find(' ').unwrap_or(command.len()));
    match !is_installed(program) && is_installed(&format!("{program}3")) {
        true => format!("{program}3{arguments}"),
        false => command.into(),
    }
}

fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_program_gets_its_version_only_where_it_is_missing_without() {
        let folder = tempfile::tempdir().unwrap();
        let python = folder.path().join("python").display().to_string();
        std::fs::write(format!("{python}3"), "").unwrap();
        assert_eq!(super::as_installed(&format!("{python} a.py")), format!("{python}3 a.py"));
        std::fs::write(&python, "").unwrap();
        assert_eq!(super::as_installed(&python), python);
    }
}
