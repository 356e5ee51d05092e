//! The conversation as the small model has it: plain messages, with one question after another.

use std::sync::OnceLock;

use agentry_protocol::{
    Assistant, Input, Message, Model, ModelError, OnProgress, Progress, Reply, ReplyForm, Request,
    ToolCall, Usage,
};
use serde_json::{Map, Value, json};

use crate::action::Tools;
use crate::fence::Fence;
use crate::record::{Record, Start};
use crate::{menu, results};

/// Nearly always the likeliest token, which a small model needs to copy code and names.
pub(crate) const STEADY: f64 = 0.1;
/// For a second try, which would otherwise be the first again.
pub(crate) const VARIED: f64 = 0.7;
/// The field that holds a yes or a no.
const YES_OR_NO: &str = "yes_or_no";
const CHOICE_TOKENS: u64 = 300;
const ANSWER_TOKENS: u64 = 500;

pub(crate) struct Dialogue<'a> {
    model: &'a dyn Model,
    progress: OnProgress<'a>,
    system: String,
    messages: Vec<Message>,
    /// What has happened since the model last spoke. It comes before the next question.
    unsaid: Input,
    record: Record,
    usage: Usage,
}

/// Where the model's words are shown while it writes.
#[derive(Clone, Copy)]
enum Shown {
    Nowhere,
    AsReasoning,
    AsAnswer,
}

impl<'a> Dialogue<'a> {
    /// The dialogue that the history of `request` stands for.
    pub(crate) fn of(model: &'a dyn Model, request: Request<'_>, progress: OnProgress<'a>) -> Self {
        let mut dialogue = Self {
            system: format!("{}\n\n{}", request.system, Tools(request.tools).describe()),
            messages: Vec::new(),
            unsaid: Input::default(),
            record: Record::default(),
            // A step that asks the model nothing is known to be free.
            usage: free(),
            model,
            progress,
        };
        let mut calls: &[ToolCall] = &[];
        for message in request.messages {
            match message {
                Message::User(input) => {
                    dialogue.tell(&format!("Task: {}", input.full_text()));
                    dialogue.unsaid.images.extend_from_slice(&input.images);
                }
                Message::Note { text } => dialogue.tell(text),
                Message::Assistant(said) => {
                    calls = &said.calls;
                    dialogue.replay(said);
                }
                Message::Tool(result) => {
                    if let Some(call) = calls.iter().find(|call| call.id == result.call_id) {
                        dialogue.tell(&results::show(call, result));
                        dialogue.unsaid.images.extend_from_slice(&result.images);
                    }
                }
                _ => {}
            }
        }
        dialogue
    }

    fn replay(&mut self, said: &Assistant) {
        let exchanges = match Record::of(said) {
            Some(record) => record.exchanges,
            None if said.text.trim().is_empty() => Vec::new(),
            None => vec![(String::new(), said.text.clone())],
        };
        for (question, words) in exchanges {
            self.put(&question);
            self.messages.push(Message::Assistant(Assistant::new(words, Vec::new())));
        }
    }

    fn tell(&mut self, text: &str) {
        if !self.unsaid.text.is_empty() && !text.is_empty() {
            self.unsaid.text.push_str("\n\n");
        }
        self.unsaid.text.push_str(text);
    }

    fn put(&mut self, question: &str) {
        self.tell(question);
        self.messages.push(Message::User(std::mem::take(&mut self.unsaid)));
    }

    pub(crate) fn begin_turn(&mut self, start: Start) {
        self.record.start = Some(start);
    }

    /// Asks for a JSON object that fits `schema`. It is null if the model gave none.
    pub(crate) async fn choose(
        &mut self,
        question: &str,
        schema: Value,
    ) -> Result<Value, ModelError> {
        self.object(question, schema, form(STEADY, CHOICE_TOKENS)).await
    }

    async fn object(
        &mut self,
        question: &str,
        schema: Value,
        mut form: ReplyForm,
    ) -> Result<Value, ModelError> {
        form.schema = Some(schema);
        // The servers' grammars let the model go on with blanks after the object, for seconds.
        form.stop = Some("}\n".into());
        let mut words = self.ask(question, &form, Shown::Nowhere).await?.message.text;
        words.truncate(words.trim_end().len());
        let choice = complete_object(&mut words);
        self.keep(question, words);
        Ok(choice)
    }

    /// Asks for one of `options`, as the value of `field`.
    pub(crate) async fn pick(
        &mut self,
        question: &str,
        field: &str,
        options: &[&str],
    ) -> Result<Option<usize>, ModelError> {
        let schema = menu::object(Map::from_iter([(field.into(), json!({"enum": options}))]));
        let choice = self.choose(question, schema).await?;
        Ok(options.iter().position(|option| choice[field] == *option))
    }

    /// Asks a question that takes yes or no. Anything but a yes is a no.
    pub(crate) async fn agrees(&mut self, question: &str) -> Result<bool, ModelError> {
        Ok(self.pick(question, YES_OR_NO, &["yes", "no"]).await? == Some(0))
    }

    /// Asks for code in `fence`, and gives its lines, or `None` if they did not come whole.
    pub(crate) async fn write(
        &mut self,
        question: &str,
        mut form: ReplyForm,
        fence: Fence<'_>,
    ) -> Result<Option<Vec<String>>, ModelError> {
        form.stop = Some(fence.stop());
        let reply = self.ask(question, &form, Shown::AsReasoning).await?;
        let mut words = reply.message.text;
        fence.close(&mut words);
        let code = fence.code_in(&words);
        self.keep(question, words);
        if code.is_some() || reply.cut_off {
            return Ok(code.filter(|_| !reply.cut_off));
        }
        let question = "Give exactly that text, with its line breaks and indentation.";
        let code = self.insist(question, "text", form).await?;
        Ok(code.map(|code| code.lines().map(Into::into).collect()))
    }

    /// Asks for text as the one `field` of a JSON object, which the server can enforce. After many
    /// choices, a small model may not get out of the habit of JSON.
    async fn insist(
        &mut self,
        question: &str,
        field: &str,
        form: ReplyForm,
    ) -> Result<Option<String>, ModelError> {
        let schema = menu::object(Map::from_iter([(field.into(), json!({"type": "string"}))]));
        Ok(self.object(question, schema, form).await?[field].as_str().map(Into::into))
    }

    /// Asks for the words that the person reads.
    pub(crate) async fn answer(&mut self, question: &str) -> Result<String, ModelError> {
        let reply = self.ask(question, &form(STEADY, ANSWER_TOKENS), Shown::AsAnswer).await?;
        self.keep(question, reply.message.text.clone());
        let mut answer = reply.message.text.trim().to_owned();
        if answer.starts_with('{') {
            if is_like_a_choice(&answer) {
                let question = "Give your answer to the user in whole sentences.";
                let again = self.insist(question, "answer", form(STEADY, ANSWER_TOKENS)).await?;
                answer = again.unwrap_or(answer);
            }
            self.say(&answer);
        }
        if reply.cut_off {
            answer += &self.say("\n\n(The answer was cut off here.)");
        }
        Ok(answer)
    }

    /// Shows `text` of our own as part of the answer, and gives it back.
    pub(crate) fn say(&self, text: &str) -> String {
        (self.progress)(Progress::Text(text.into()));
        text.into()
    }

    /// The reply that the loop gets.
    pub(crate) fn finish(self, text: String, calls: Vec<ToolCall>) -> Reply {
        let mut message = Assistant::new(text, calls);
        message.reasoning = self.record.to_reasoning();
        Reply::new(message, self.usage)
    }

    async fn ask(
        &mut self,
        question: &str,
        form: &ReplyForm,
        shown: Shown,
    ) -> Result<Reply, ModelError> {
        self.put(question);
        let mut request = Request::new(&self.system, &self.messages, &[]);
        request.form = Some(form);
        let progress = self.progress;
        let is_json = OnceLock::new();
        let show = |piece| match (piece, shown) {
            (Progress::Text(_), Shown::Nowhere) => {}
            (Progress::Text(text), Shown::AsReasoning) => progress(Progress::Reasoning(text)),
            // An answer in JSON is held back, in case it is only a wrapping.
            (Progress::Text(text), _) if text.trim().is_empty() && is_json.get().is_none() => {}
            (Progress::Text(text), _)
                if *is_json.get_or_init(|| text.trim_start().starts_with('{')) => {}
            (piece, _) => progress(piece),
        };
        let reply = self.model.complete(request, &show).await?;
        // Each request holds the one before, so the last one's input is all that was read.
        (self.usage.input_tokens, self.usage.cached_tokens) = (0, 0);
        self.usage += reply.usage;
        Ok(reply)
    }

    fn keep(&mut self, question: &str, mut words: String) {
        tracing::debug!(question, said = words, "asked stepwise");
        if words.trim().is_empty() {
            // Servers refuse an empty message.
            words = "…".into();
        }
        self.messages.push(Message::Assistant(Assistant::new(&words, Vec::new())));
        self.record.exchanges.push((question.into(), words));
    }
}

pub(crate) fn form(temperature: f64, max_tokens: u64) -> ReplyForm {
    let mut form = ReplyForm::default();
    (form.temperature, form.max_tokens) = (temperature, Some(max_tokens));
    form
}

fn free() -> Usage {
    let mut usage = Usage::default();
    usage.cost_usd = Some(0.0);
    usage
}

/// Whether JSON in place of an answer comes of habit. Otherwise the task may have asked for it.
fn is_like_a_choice(answer: &str) -> bool {
    [YES_OR_NO, "action"].iter().any(|field| answer.contains(&format!("\"{field}\":")))
}

/// The first JSON object in `words`, which get back the closing braces that the stop took.
fn complete_object(words: &mut String) -> Value {
    const DEEPEST: usize = 4;
    let Some(start) = words.find('{') else { return Value::Null };
    let length = words.len();
    for _ in 0..=DEEPEST {
        let json = serde_json::Deserializer::from_str(words.split_at(start).1);
        if let Some(Ok(object)) = json.into_iter().next() {
            return object;
        }
        words.push('}');
    }
    words.truncate(length);
    Value::Null
}
