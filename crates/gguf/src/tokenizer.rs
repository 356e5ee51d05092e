//! The published tokenizer, in the terms of GGUF.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::header::Header;
use crate::{Architecture, DESCRIPTIONS, Error, read_description};

/// How Llama 3 and SmolLM3 cut text into words.
const LLAMA_3_WORDS: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";

/// A model's vocabulary, how it cuts text, and its chat template.
pub struct Tokenizer {
    scheme: Scheme,
    tokens: Vec<String>,
    kinds: Vec<Kind>,
    merges: Vec<(String, String)>,
    start: Option<u32>,
    end: u32,
    unknown: Option<u32>,
    adds_start: bool,
    template: Option<String>,
}

enum Scheme {
    /// Pairs of bytes are merged, within words that the named rule cuts.
    Bytes(&'static str),
    /// Llama 2's: pairs of characters are merged, and what is left is spelt in bytes.
    SentencePiece,
}

/// The numbers are those of GGUF.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Normal = 1,
    Unknown = 2,
    Control = 3,
    UserDefined = 4,
    Unused = 5,
    Byte = 6,
}

/// `tokenizer.json`.
#[derive(Deserialize)]
struct Published {
    model: Vocabulary,
    #[serde(default)]
    added_tokens: Vec<Added>,
    #[serde(default)]
    normalizer: Value,
    #[serde(default)]
    pre_tokenizer: Value,
    #[serde(default)]
    post_processor: Value,
}

#[derive(Deserialize)]
struct Vocabulary {
    vocab: HashMap<String, usize>,
    merges: Vec<Merge>,
    #[serde(default)]
    byte_fallback: bool,
    #[serde(default)]
    ignore_merges: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Pair(String, String),
    Joined(String),
}

#[derive(Deserialize)]
struct Added {
    id: usize,
    content: String,
    #[serde(default)]
    special: bool,
}

impl Tokenizer {
    /// Reads the [`DESCRIPTIONS`] in `folder`.
    ///
    /// # Errors
    /// If one is missing or damaged, or cuts text in a way that the engines would not follow.
    pub fn read(folder: &Path, architecture: &Architecture) -> Result<Self, Error> {
        let [config, tokenizer, settings, template] = DESCRIPTIONS.map(|name| folder.join(name));
        let published: Published = read_json(&tokenizer)?;
        let config: Value = read_json(&config)?;
        let settings: Value = if settings.exists() { read_json(&settings)? } else { Value::Null };
        let template = match template.exists() {
            true => Some(String::from_utf8_lossy(&read_description(&template)?).into()),
            false => template_in(&settings["chat_template"]),
        };

        let scheme = published.scheme().ok_or_else(|| {
            Error("its tokenizer.json cuts text in a way that cannot be converted".into())
        })?;
        let (tokens, mut kinds) = published.tokens(architecture.vocabulary_size())?;
        let special = |role: &str| {
            let named = &settings[format!("{role}_token")];
            let named = named.as_str().or(named["content"].as_str());
            let by_name = named.and_then(|name| tokens.iter().position(|token| token == name));
            let given = &config[format!("{role}_token_id")];
            let by_id = || usize::try_from(given.get(0).unwrap_or(given).as_u64()?).ok();
            by_name.or_else(by_id).filter(|id| *id < tokens.len()).map(|id| id as u32)
        };
        let (start, end) = (special("bos"), special("eos"));
        let unknown = special("unk").filter(|_| matches!(scheme, Scheme::SentencePiece));
        if let Some(unknown) = unknown {
            kinds[unknown as usize] = Kind::Unknown;
        }
        let adds_start = start.is_some() && puts_token_first(&published.post_processor);
        Ok(Self {
            merges: published.model.merges.into_iter().filter_map(Merge::into_pair).collect(),
            end: end
                .ok_or_else(|| Error("its tokenizer names no token that ends a reply".into()))?,
            scheme,
            tokens,
            kinds,
            start,
            unknown,
            adds_start,
            template,
        })
    }

    pub(crate) fn describe(&self, header: &mut Header) {
        match self.scheme {
            Scheme::Bytes(words) => {
                header.text("tokenizer.ggml.model", "gpt2");
                header.text("tokenizer.ggml.pre", words);
                let merges = self.merges.iter().map(|(left, right)| format!("{left} {right}"));
                header.texts("tokenizer.ggml.merges", &merges.collect::<Vec<_>>());
            }
            Scheme::SentencePiece => {
                header.text("tokenizer.ggml.model", "llama");
                header.reals("tokenizer.ggml.scores", &self.scores());
            }
        }
        header.texts("tokenizer.ggml.tokens", &self.tokens);
        let kinds: Vec<_> = self.kinds.iter().map(|kind| *kind as i32).collect();
        header.integers("tokenizer.ggml.token_type", &kinds);
        for (role, id) in [("bos", self.start), ("eos", Some(self.end)), ("unknown", self.unknown)]
        {
            if let Some(id) = id {
                header.number(&format!("tokenizer.ggml.{role}_token_id"), id);
            }
        }
        header.switch("tokenizer.ggml.add_bos_token", self.adds_start);
        if let Some(template) = &self.template {
            header.text("tokenizer.chat_template", template);
        }
    }

    /// The engines make the token with the highest score first, so it is minus its merge's rank.
    fn scores(&self) -> Vec<f32> {
        let mut ranks = HashMap::new();
        for (rank, (left, right)) in self.merges.iter().enumerate() {
            ranks.entry(format!("{left}{right}")).or_insert(rank);
        }
        let score = |token| -(ranks.get(token).copied().unwrap_or(self.merges.len()) as f32);
        self.tokens.iter().map(score).collect()
    }
}

impl Published {
    fn scheme(&self) -> Option<Scheme> {
        if self.model.byte_fallback {
            return Some(Scheme::SentencePiece);
        }
        let alone = std::slice::from_ref(&self.pre_tokenizer);
        let steps = self.pre_tokenizer["pretokenizers"].as_array().map_or(alone, Vec::as_slice);
        let (last, earlier) = steps.split_last()?;
        if last["type"] != "ByteLevel" || !self.normalizer.is_null() {
            return None;
        }
        match earlier {
            [] => Some(Scheme::Bytes("gpt-2")),
            [digits] if digits["individual_digits"] == true => Some(Scheme::Bytes("smollm")),
            // The two differ only in whether a word that is itself a token is taken whole.
            [split] if split["pattern"]["Regex"] == LLAMA_3_WORDS => {
                Some(Scheme::Bytes(if self.model.ignore_merges {
                    "llama-bpe"
                } else {
                    "smaug-bpe"
                }))
            }
            _ => None,
        }
    }

    /// A token for each of the `count` rows of the embedding, which may be padded.
    fn tokens(&self, count: usize) -> Result<(Vec<String>, Vec<Kind>), Error> {
        let mut tokens: Vec<_> = (0..count).map(|id| format!("[PAD{id}]")).collect();
        let mut kinds = vec![Kind::Unused; count];
        for (token, id) in &self.model.vocab {
            if *id >= count {
                return Err(Error(format!(
                    "its tokenizer has more than the model's {count} tokens"
                )));
            }
            let is_byte = self.model.byte_fallback && token.len() == 6 && token.starts_with("<0x");
            (tokens[*id], kinds[*id]) =
                (token.clone(), if is_byte { Kind::Byte } else { Kind::Normal });
        }
        // A padding token is often added without a row of its own.
        for Added { id, content, special } in self.added_tokens.iter().filter(|it| it.id < count) {
            let kind = if *special { Kind::Control } else { Kind::UserDefined };
            (tokens[*id], kinds[*id]) = (content.clone(), kind);
        }
        Ok((tokens, kinds))
    }
}

impl Merge {
    fn into_pair(self) -> Option<(String, String)> {
        match self {
            Self::Pair(left, right) => Some((left, right)),
            Self::Joined(both) => {
                both.split_once(' ').map(|(left, right)| (left.into(), right.into()))
            }
        }
    }
}

/// Whether the post-processor, or one of its steps, begins every text with a special token.
fn puts_token_first(processor: &Value) -> bool {
    let mut steps = processor["processors"].as_array().into_iter().flatten().chain([processor]);
    steps.any(|step| step["single"][0]["SpecialToken"].is_object())
}

/// The template in `tokenizer_config.json`: one text, or a list of named ones.
fn template_in(given: &Value) -> Option<String> {
    let mut named = given.as_array().into_iter().flatten();
    let usual = named.find(|it| it["name"] == "default").map_or(given, |it| &it["template"]);
    usual.as_str().map(Into::into)
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let name = path.file_name().unwrap_or_default().display();
    serde_json::from_slice(&read_description(path)?)
        .map_err(|error| Error(format!("its {name} cannot be converted ({error})")))
}
