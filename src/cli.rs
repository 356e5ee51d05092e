//! The command line. Values stay text here: the settings check them, wherever they come from.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use agentry_app::config::{Environment, Flags};
use agentry_app::{App, Audience, Opening, Start};
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};

use crate::exit::Failure;
use crate::{logging, tool};

const EXIT_CODES: &str = "Exit codes: 0 done, 1 the provider or the tool failed, 2 wrong usage or settings, \
3 an approval was missing, 4 a limit was reached, 5 the check fails, 130 interrupted.";

/// A coding agent for the terminal: give it a task, and a model reads, edits and runs commands until it is done.
#[derive(Parser)]
#[command(name = "agent", version, after_help = EXIT_CODES, disable_help_subcommand = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) task: Task,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run one tool call with no model, or list the tools
    Tool(tool::Call),
    /// Show what this project's settings would allow and start, and accept it
    Trust(crate::trust::Arguments),
    #[command(flatten)]
    Sessions(crate::sessions::Command),
    /// Work inside an editor, over the Agent Client Protocol on stdio
    Acp,
    /// Show what is configured and enforced, and try one tool call with the model
    Doctor,
    /// Serve the tools over MCP on stdio, or manage the MCP servers that the agent uses
    Mcp {
        #[command(subcommand)]
        action: Option<crate::mcp::Action>,
    },
    /// Print the text of the PDF on stdin
    #[command(hide = true, name = agentry_app::PDF_SUBCOMMAND)]
    PdfText,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    #[command(hide = true)]
    Manual,
}

#[derive(Args)]
pub(crate) struct Task {
    /// The first thing to say
    pub(crate) prompt: Option<String>,
    /// Do one task, ask nothing, and print the answer. `-` reads the prompt from stdin
    #[arg(short, long, value_name = "PROMPT")]
    pub(crate) print: Option<Option<String>>,
    /// What -p prints: the answer, one JSON object, or every event
    #[arg(long, value_name = "FORMAT")]
    pub(crate) output: Option<Format>,
    /// Make the answer JSON that fits the JSON Schema in this file
    #[arg(long, value_name = "FILE")]
    pub(crate) output_schema: Option<PathBuf>,
    /// Go on with this folder's latest session
    #[arg(short = 'c', long = "continue", help_heading = "Sessions", group = "earlier")]
    latest: bool,
    /// Go on with the session whose id begins like this
    #[arg(long, value_name = "ID", help_heading = "Sessions", group = "earlier")]
    resume: Option<String>,
    /// Go on in a copy of that session
    #[arg(long, help_heading = "Sessions")]
    fork: bool,
    /// Save nothing
    #[arg(long, help_heading = "Sessions", conflicts_with_all = ["earlier", "fork"])]
    no_session: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
    Jsonl,
}

#[derive(Args)]
pub(crate) struct Options {
    /// The workspace [default: the current folder]
    #[arg(short = 'C', value_name = "DIR", global = true)]
    folder: Option<PathBuf>,
    /// A further folder that the agent may use
    #[arg(long, value_name = "DIR", global = true)]
    add_dir: Vec<String>,

    /// Who serves the model, such as openai, anthropic or ollama
    #[arg(long, value_name = "NAME", global = true, help_heading = "Model")]
    provider: Option<String>,
    /// The model [env: AGENT_MODEL]
    #[arg(short, long, value_name = "NAME", global = true, help_heading = "Model")]
    model: Option<String>,
    /// The server's address [env: OPENAI_BASE_URL]
    #[arg(long, value_name = "URL", global = true, help_heading = "Model")]
    base_url: Option<String>,
    /// The format that it speaks: chat, responses or messages
    #[arg(long, value_name = "FORMAT", global = true, help_heading = "Model")]
    wire: Option<String>,
    /// How hard the model reasons, such as low or high
    #[arg(long, value_name = "LEVEL", global = true, help_heading = "Model")]
    effort: Option<String>,
    /// The model's window in tokens, where the server does not tell
    #[arg(long, value_name = "N", global = true, help_heading = "Model")]
    context_window: Option<String>,
    /// Run a model on this machine: a GGUF file, a Hugging Face repository, or the default
    #[arg(long, value_name = "MODEL", global = true, help_heading = "Model")]
    local: Option<Option<String>>,
    /// Ask the model one narrow question at a time: on or off [default: on for small local models]
    #[arg(long, value_name = "SWITCH", global = true, help_heading = "Model")]
    stepwise: Option<String>,
    /// Accept what the command would ask, such as a download for --local
    #[arg(short, long, global = true)]
    pub(crate) yes: bool,

    /// manual asks before changes, auto works inside the sandbox, plan only reads, skip does anything [default: manual]
    #[arg(long, global = true, help_heading = "Permissions")]
    mode: Option<String>,
    /// Allow without asking, such as 'bash(cargo test *)'
    #[arg(long, value_name = "RULE", global = true, help_heading = "Permissions")]
    allow: Vec<String>,
    /// Never allow, such as 'file_read(secrets/**)'
    #[arg(long, value_name = "RULE", global = true, help_heading = "Permissions")]
    deny: Vec<String>,
    /// The tools on offer: all, mini, or names with commas between
    #[arg(long, value_name = "SET", global = true, help_heading = "Permissions")]
    tools: Option<String>,

    /// Stop after this many replies, subagents' included
    #[arg(long, value_name = "N", global = true, help_heading = "Limits")]
    max_steps: Option<String>,
    /// Stop after this many tokens
    #[arg(long, value_name = "N", global = true, help_heading = "Limits")]
    max_tokens: Option<String>,
    /// Stop after this many US dollars
    #[arg(long, value_name = "USD", global = true, help_heading = "Limits")]
    max_cost: Option<String>,
    /// Stop after this long, such as 90s or 10m
    #[arg(long, value_name = "DURATION", global = true, help_heading = "Limits")]
    max_time: Option<String>,
    /// Must pass before a task that changed files counts as done
    #[arg(long, value_name = "COMMAND", global = true, help_heading = "Limits")]
    check: Option<String>,
}

impl Cli {
    /// Parses the arguments, or prints the usage and exits.
    pub(crate) fn from_arguments(mut arguments: Vec<OsString>) -> Self {
        // A prompt may begin with a dash, as a list does. No flag's name has a space in it.
        let is_prose = |word: &OsString| {
            word.to_str().is_some_and(|word| {
                word.starts_with('-')
                    && word.split('=').next().is_some_and(|name| name.contains(char::is_whitespace))
            })
        };
        if let Some(at) = arguments
            .windows(2)
            .position(|pair| (pair[0] == "-p" || pair[0] == "--print") && is_prose(&pair[1]))
        {
            let prompt = arguments.remove(at + 1);
            arguments[at] = "--print=".into();
            arguments[at].push(prompt);
        }
        let cli = Self::parse_from(&arguments);
        match &cli.command {
            Some(Command::Tool(call)) => {
                Self::parse_from(call.with_our_flags_first(arguments, &Self::command()))
            }
            _ => cli,
        }
    }
}

impl Task {
    pub(crate) fn wants_print_mode(&self) -> bool {
        self.print.is_some() || self.output.is_some() || self.output_schema.is_some()
    }

    pub(crate) fn opening(&self, audience: Audience) -> Opening {
        let start = match (self.fork, self.latest || self.resume.is_some()) {
            (true, _) => Start::Fork(self.resume.clone()),
            (false, true) => Start::Resume(self.resume.clone()),
            (false, false) => Start::New,
        };
        Opening { start, saves: !self.no_session, audience, answer_schema: None }
    }
}

impl Options {
    /// The settings that these flags give.
    pub(crate) fn flags(&self) -> Flags {
        let single = [
            ("provider", &self.provider),
            ("model", &self.model),
            ("base_url", &self.base_url),
            ("wire", &self.wire),
            ("effort", &self.effort),
            ("context_window", &self.context_window),
            ("stepwise", &self.stepwise),
            ("mode", &self.mode),
            ("tools", &self.tools),
            ("max_steps", &self.max_steps),
            ("max_tokens", &self.max_tokens),
            ("max_cost", &self.max_cost),
            ("max_time", &self.max_time),
            ("check", &self.check),
        ];
        let flags =
            single.into_iter().fold(Flags::default(), |flags, (key, value)| flags.with(key, value));
        let flags = flags.with("local", self.local.clone().map(Option::unwrap_or_default));
        flags.with("add_dirs", &self.add_dir).with("allow", &self.allow).with("deny", &self.deny)
    }

    /// Loads the workspace and its settings, and starts the log.
    pub(crate) fn app(&self, log: logging::Destination) -> Result<App, Failure> {
        let folder = self.folder.as_deref().unwrap_or(".".as_ref());
        let app = App::load(folder, Environment::current(), &self.flags())?;
        logging::start(&app.config, log)?;
        Ok(app)
    }
}

pub(crate) fn completions(shell: clap_complete::Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "agent", &mut script);
    script
}

pub(crate) fn manual() -> io::Result<Vec<u8>> {
    let mut page = Vec::new();
    clap_mangen::Man::new(Cli::command()).render(&mut page)?;
    Ok(page)
}
