//! The conversation as the small model has it: plain messages, with one question after another.

use agentry_protocol::{
    Assistant, Input, Message, Model, ModelError, OnProgress, Progress, Reply, ReplyForm, Request,
    ToolCall, Usage,
};
use serde_json::{Map, Value, json};

use crate::action::Tools;
use crate::record::{Record, Start};
use crate::{menu, results};

/// Nearly always the likeliest token, which a small model needs to copy code and names.
pub(crate) const STEADY: f64 = 0.1;
/// For a second try, which would otherwise be the first again.
pub(crate) const VARIED: f64 = 0.7;
const CHOICE_TOKENS: u64 = 300;
const ANSWER_TOKENS: u64 = 1_000;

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
        let mut form = form(STEADY, CHOICE_TOKENS);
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

    /// Asks for a code block, and gives the reply, or `None` if it was cut off. With `is_plain`, the
    /// code holds no fence of its own, so the first closing one ends the reply.
    pub(crate) async fn write(
        &mut self,
        question: &str,
        mut form: ReplyForm,
        is_plain: bool,
    ) -> Result<Option<String>, ModelError> {
        form.stop = is_plain.then(|| "\n```\n".into());
        let reply = self.ask(question, &form, Shown::AsReasoning).await?;
        let mut words = reply.message.text;
        if words.matches("```").count() == 1 && !reply.cut_off {
            words.push_str("\n```");
        }
        self.keep(question, words.clone());
        Ok((!reply.cut_off).then_some(words))
    }

    /// Asks for the words that the person reads.
    pub(crate) async fn answer(&mut self, question: &str) -> Result<String, ModelError> {
        let reply = self.ask(question, &form(STEADY, ANSWER_TOKENS), Shown::AsAnswer).await?;
        self.keep(question, reply.message.text.clone());
        let mut answer = reply.message.text.trim().to_owned();
        if reply.cut_off {
            self.add_to_answer(&mut answer, "(The answer was cut off here.)");
        }
        Ok(answer)
    }

    /// Adds a paragraph of our own to an answer that has been streamed.
    pub(crate) fn add_to_answer(&self, answer: &mut String, paragraph: &str) {
        let more = format!("\n\n{paragraph}");
        answer.push_str(&more);
        (self.progress)(Progress::Text(more));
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
        let show = move |piece| match (piece, shown) {
            (Progress::Text(_), Shown::Nowhere) => {}
            (Progress::Text(text), Shown::AsReasoning) => progress(Progress::Reasoning(text)),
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
