//! Code blocks, which is how code goes to the model and comes back.

/// `lines` in a fence that names the language, which leads the model to write its own that way.
pub(crate) fn code_block(path: &str, lines: &[String]) -> String {
    let body: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
    format!("{}\n{body}```", opening_fence(path))
}

pub(crate) fn opening_fence(path: &str) -> String {
    let language = match std::path::Path::new(path).extension().and_then(|it| it.to_str()) {
        Some("py") => "python",
        Some("js") => "javascript",
        Some("rs") => "rust",
        Some("md") => "markdown",
        None | Some("txt") => "text",
        Some(extension) => extension,
    };
    format!("```{language}")
}

/// The lines of the code block in `reply`. Unless it `is_plain`, it may hold blocks of its own.
pub(crate) fn code_in(reply: &str, is_plain: bool) -> Option<Vec<String>> {
    let mut lines = reply.lines().skip_while(|line| !line.starts_with("```"));
    lines.next()?;
    let lines: Vec<_> = lines.collect();
    let is_fence = |line: &str| line.trim_start().starts_with("```");
    let is_bare = |line: &str| line.trim().trim_matches('`').is_empty();
    // An inner block opens with a language. One that opens bare is told by the fences after it.
    let mut is_inside = false;
    for (position, line) in lines.iter().enumerate().filter(|(_, line)| is_fence(line)) {
        let later = lines.iter().skip(position + 1).filter(|line| is_fence(line)).count();
        if is_plain || !is_inside && is_bare(line) && later < 2 {
            return Some(lines.iter().take(position).map(|line| (*line).into()).collect());
        }
        is_inside = !is_inside;
    }
    None
}
