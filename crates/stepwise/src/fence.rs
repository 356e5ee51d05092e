//! Code blocks, which is how code goes to the model and comes back.

/// The fence around the text of one file.
#[derive(Clone, Copy)]
pub(crate) struct Fence<'a> {
    backticks: &'static str,
    language: &'a str,
}

impl<'a> Fence<'a> {
    /// The fence for `lines` of the file at `path`: a longer one where they may hold fences.
    pub(crate) fn of(path: &'a str, lines: &[String]) -> Self {
        let language = match std::path::Path::new(path).extension().and_then(|it| it.to_str()) {
            Some("py") => "python",
            Some("js") => "javascript",
            Some("rs") => "rust",
            Some("md") => "markdown",
            None | Some("txt") => "text",
            Some(extension) => extension,
        };
        let holds_fences =
            language == "markdown" || lines.iter().any(|line| line.starts_with("```"));
        Self { backticks: if holds_fences { "````" } else { "```" }, language }
    }

    /// It names the language, which leads the model to write its own that way.
    pub(crate) fn opening(self) -> String {
        format!("{}{}", self.backticks, self.language)
    }

    pub(crate) fn around(self, lines: &[String]) -> String {
        let body: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
        format!("{}\n{body}{}", self.opening(), self.backticks)
    }

    /// The text at which the server can stop, because all after it is chatter.
    pub(crate) fn stop(self) -> String {
        format!("\n{}\n", self.backticks)
    }

    /// Gives a `reply` that the server has stopped its closing fence back.
    pub(crate) fn close(self, reply: &mut String) {
        if reply.lines().filter(|line| line.starts_with(self.backticks)).count() == 1 {
            reply.push_str(self.stop().trim_end());
        }
    }

    /// The lines of the block in `reply`, unless there is any doubt where it ends.
    pub(crate) fn code_in(self, reply: &str) -> Option<Vec<String>> {
        let mut lines = reply.lines().skip_while(|line| !line.starts_with("```"));
        lines.next().filter(|opening| opening.starts_with(self.backticks))?;
        let mut code = Vec::new();
        for line in lines {
            match line.strip_prefix(self.backticks) {
                Some(rest) => {
                    return rest.trim_end().bytes().all(|byte| byte == b'`').then_some(code);
                }
                None => code.push(line.into()),
            }
        }
        None
    }
}
