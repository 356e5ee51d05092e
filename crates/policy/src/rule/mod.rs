//! Rules: a tool's name, or a name with a pattern.

mod command;
mod host;
mod path;

use std::fmt;

use agentry_protocol::Reach;

pub(crate) use command::{CommandPattern, Match};
pub(crate) use host::HostPattern;
pub(crate) use path::{PathPattern, find};

use crate::places::Places;
use crate::shell::among;

const READERS: &str = "file_read read_file glob grep_content grep_file list_dir search";
const WRITERS: &str = "file_edit file_write";
const COMMANDS: [(&str, Reach); 3] =
    [("bash", Reach::Sandbox), ("network", Reach::Network), ("unsandboxed", Reach::Unsandboxed)];
const WEB: &str = "web_fetch web_search";
const OTHERS: &str = "bash bash_job network unsandboxed spawn_subagent todo_update ask_user";

/// Of the path rules that must be compiled, in which a byte can come to take kilobytes.
const MAX_COMPILED_BYTES: usize = 32 << 10;

/// A rule that is not valid.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{origin}: the rule {rule:?} {problem}")]
pub struct RuleError {
    origin: String,
    rule: String,
    problem: String,
}

impl RuleError {
    fn new(origin: String, rule: &str, problem: String) -> Self {
        let rule = match rule.char_indices().nth(200) {
            Some(_) => format!("{rule:.200}…"),
            None => rule.to_owned(),
        };
        Self { origin, rule, problem }
    }
}

/// Where a pattern could be read in two ways, a deny rule takes the wider and an allow rule the
/// narrower.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Allow,
    Deny,
}

#[derive(Clone)]
pub(crate) struct Rule {
    pub text: String,
    /// `None` if it comes from an approval in this session.
    pub origin: Option<String>,
    name: String,
    pattern: Option<Pattern>,
}

#[derive(Clone)]
enum Pattern {
    Command(CommandPattern),
    Read(PathPattern),
    Write(PathPattern),
    Host(HostPattern),
}

impl Rule {
    /// Parses the rules of one side, each given with its origin.
    pub(crate) fn parse_all(
        rules: Vec<(String, String)>,
        side: Side,
        places: &Places,
    ) -> Result<Vec<Self>, RuleError> {
        let is_compiled = |text: &str| {
            matches!(split(text.trim()), Ok((name, Some(pattern)))
                if (among(name, READERS) || among(name, WRITERS)) && path::is_compiled(pattern, side))
        };
        let mut bytes = 0;
        for (text, origin) in rules.iter().filter(|(text, _)| is_compiled(text)) {
            bytes += text.len();
            if bytes > MAX_COMPILED_BYTES {
                let limit = MAX_COMPILED_BYTES >> 10;
                let problem = format!("takes the rules that match many paths past {limit} KiB");
                return Err(RuleError::new(origin.clone(), text, problem));
            }
        }
        rules.into_iter().map(|(text, at)| Self::parse(&text, Some(at), side, places)).collect()
    }

    pub(crate) fn parse(
        text: &str,
        origin: Option<String>,
        side: Side,
        places: &Places,
    ) -> Result<Self, RuleError> {
        let text = text.trim();
        match split(text).and_then(|(name, it)| Ok((name, pattern(name, it, side, places)?))) {
            Ok((name, pattern)) => {
                Ok(Self { text: text.to_owned(), origin, name: name.to_owned(), pattern })
            }
            Err(problem) => {
                Err(RuleError::new(origin.unwrap_or_else(|| "approval".to_owned()), text, problem))
            }
        }
    }

    /// Whether it is about every call of `tool`.
    pub(crate) fn names(&self, tool: &str) -> bool {
        self.pattern.is_none()
            && match self.name.strip_suffix('*') {
                Some(prefix) => tool.starts_with(prefix),
                None if self.name == "file_read" => among(tool, "file_read read_file"),
                // Either can make any change that the other can.
                None if among(&self.name, WRITERS) => among(tool, WRITERS),
                // The name of an MCP server stands for all its tools.
                None => tool.strip_prefix(&self.name).is_some_and(|rest| {
                    rest.is_empty()
                        || rest.starts_with("__") && self.name.matches("__").count() == 1
                }),
            }
    }

    /// If it is about commands, the reach that it names and its pattern, if it has one.
    pub(crate) fn command(&self) -> Option<(Reach, Option<&CommandPattern>)> {
        let (_, reach) = COMMANDS.iter().find(|(name, _)| *name == self.name)?;
        match &self.pattern {
            Some(Pattern::Command(pattern)) => Some((*reach, Some(pattern))),
            _ => Some((*reach, None)),
        }
    }

    pub(crate) fn read_pattern(&self) -> Option<&PathPattern> {
        if let Some(Pattern::Read(pattern)) = &self.pattern { Some(pattern) } else { None }
    }

    pub(crate) fn write_pattern(&self) -> Option<&PathPattern> {
        if let Some(Pattern::Write(pattern)) = &self.pattern { Some(pattern) } else { None }
    }

    pub(crate) fn path_pattern(&self) -> Option<&PathPattern> {
        self.read_pattern().or_else(|| self.write_pattern())
    }

    pub(crate) fn host_pattern(&self) -> Option<&HostPattern> {
        if let Some(Pattern::Host(pattern)) = &self.pattern { Some(pattern) } else { None }
    }

    pub(crate) fn is_about_the_web(&self) -> bool {
        among(&self.name, WEB)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "`{}` ({})",
            self.text,
            self.origin.as_deref().unwrap_or("approved in this session")
        )
    }
}

/// The name of the rules that grant `reach`.
pub(crate) fn command_rule_name(reach: Reach) -> &'static str {
    COMMANDS.iter().find(|(_, named)| *named == reach).map_or("unsandboxed", |(name, _)| name)
}

fn split(text: &str) -> Result<(&str, Option<&str>), String> {
    let (name, pattern) = match text.split_once('(') {
        Some((name, rest)) => {
            (name.trim_end(), Some(rest.strip_suffix(')').ok_or("lacks its closing `)`")?.trim()))
        }
        None => (text, None),
    };
    let stem = name.strip_suffix('*').unwrap_or(name);
    if name.is_empty() || !stem.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
        return Err(
            "must be a tool's name, or a name with a pattern, as in bash(cargo test *)".into()
        );
    }
    // A mistyped deny rule would deny nothing. Other names may be tools that we do not know.
    let mut known = [READERS, WRITERS, WEB, OTHERS].into_iter().flat_map(str::split_whitespace);
    let is_near =
        |known: &&str| strsim::osa_distance(&name.to_lowercase(), known) <= known.len() / 4;
    if stem == name
        && !known.clone().any(|known| known == name)
        && let Some(near) = known.find(is_near)
    {
        return Err(format!("names no tool; did you mean `{near}`?"));
    }
    Ok((name, pattern))
}

fn pattern(
    name: &str,
    text: Option<&str>,
    side: Side,
    places: &Places,
) -> Result<Option<Pattern>, String> {
    let is_command = COMMANDS.iter().any(|(known, _)| *known == name);
    Ok(Some(match text {
        None => return Ok(None),
        Some("") => return Err(format!("has an empty pattern; for every call, write `{name}`")),
        Some("*") if is_command || among(name, WEB) => return Ok(None),
        Some(text) if is_command => Pattern::Command(CommandPattern::parse(text)?),
        Some(text) if among(name, READERS) => {
            Pattern::Read(PathPattern::parse(text, side, places)?)
        }
        Some(text) if among(name, WRITERS) => {
            Pattern::Write(PathPattern::parse(text, side, places)?)
        }
        Some(text) if among(name, WEB) => Pattern::Host(HostPattern::parse(text, side)?),
        Some(_) => {
            let names = "bash, network, unsandboxed, file_read, file_edit and web_fetch";
            return Err(format!("cannot have a pattern; those that can are {names}"));
        }
    }))
}
