//! The shape of a model, from its `config.json`, and the tensors that follow from it.

use std::f32::consts::TAU;

use serde::Deserialize;
use serde_json::Value;

use crate::header::Header;
use crate::quantise::Encoding;
use crate::{Error, Quantisation};

/// The `model_type`s that can be converted. GGUF knows them by the same names.
const FAMILIES: [&str; 2] = ["llama", "smollm3"];
/// Far beyond any published model, and small enough that no product of sizes overflows.
const LARGEST_SIZE: u32 = 1 << 20;
const MOST_LAYERS: u32 = 1_000;
const LARGEST_HEAD: u32 = 1 << 10;
/// Below this many weights, four bits cost much quality and save little time.
const FEWEST_FOR_FOUR_BITS: u64 = 1_500_000_000;

/// A model of the Llama or SmolLM family.
#[derive(Debug, Clone)]
pub struct Architecture {
    family: String,
    sizes: Sizes,
    key_heads: u32,
    head_size: u32,
    rope_base: f32,
    rope: Rope,
}

#[derive(Debug, Clone, Deserialize)]
struct Sizes {
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    vocab_size: u32,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    #[serde(default)]
    tie_word_embeddings: bool,
}

/// How positions are stretched for a window longer than the first training's.
#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "rope_type", rename_all = "snake_case")]
enum Rope {
    Default,
    Linear {
        factor: f32,
    },
    Llama3 {
        factor: f32,
        low_freq_factor: f32,
        high_freq_factor: f32,
        original_max_position_embeddings: f32,
    },
}

/// One tensor, under both of its names.
pub(crate) struct Tensor {
    pub(crate) published: String,
    pub(crate) name: String,
    /// A vector has one row.
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) encoding: Encoding,
    /// The rows of each head, where they must go from two halves to interleaved pairs.
    pub(crate) interleaved_head: Option<usize>,
}

/// What a tensor does, as far as that decides how it is stored.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Norm,
    Vocabulary,
    Query,
    Key,
    Value,
    Other,
}

impl Architecture {
    /// Reads a `config.json`.
    ///
    /// # Errors
    /// If it is of another family, or asks for something that a conversion would lose.
    pub fn parse(config: &[u8]) -> Result<Self, Error> {
        let invalid = |error| Error(format!("its config.json is not valid ({error})"));
        let config: Value = serde_json::from_slice(config).map_err(invalid)?;
        let family = config["model_type"].as_str().unwrap_or("unnamed");
        if !FAMILIES.contains(&family) {
            let (family, known) =
                (family.chars().take(40).collect::<String>(), FAMILIES.join(" and "));
            return Err(Error(format!(
                "its architecture is {family:?}, and only {known} can be converted"
            )));
        }
        if let Some(field) = unsupported_field(&config) {
            return Err(Error(format!("`{field}` in its config.json cannot be converted")));
        }
        let sizes = Sizes::deserialize(&config).map_err(invalid)?;
        let heads = sizes.num_attention_heads;
        let architecture = Self {
            family: family.into(),
            key_heads: sizes.num_key_value_heads.unwrap_or(heads),
            head_size: sizes.head_dim.unwrap_or(sizes.hidden_size / heads.max(1)),
            rope_base: rope_base(&config),
            rope: rope(&config).map_err(|error| {
                Error(format!("the rope scaling in its config.json cannot be converted ({error})"))
            })?,
            sizes,
        };
        if !architecture.has_sound_sizes() {
            return Err(Error("the sizes in its config.json are out of range".into()));
        }
        Ok(architecture)
    }

    /// The quantisation to use where none is named.
    pub fn usual_quantisation(&self) -> Quantisation {
        let tensors = self.tensors(Quantisation::EightBits);
        let weights: u64 = tensors.iter().map(|it| it.rows as u64 * it.columns as u64).sum();
        if weights < FEWEST_FOR_FOUR_BITS {
            Quantisation::EightBits
        } else {
            Quantisation::FourBits
        }
    }

    /// The size of the converted file, erring a little high.
    pub fn converted_bytes(&self, quantisation: Quantisation) -> u64 {
        const FOR_EACH_TOKEN: u64 = 100;
        let weights: u64 = self.tensors(quantisation).iter().map(Tensor::bytes).sum();
        weights + FOR_EACH_TOKEN * u64::from(self.sizes.vocab_size)
    }

    pub(crate) fn vocabulary_size(&self) -> usize {
        self.sizes.vocab_size as usize
    }

    fn has_sound_sizes(&self) -> bool {
        let Sizes { hidden_size, intermediate_size, vocab_size, .. } = self.sizes;
        let heads = [self.sizes.num_attention_heads, self.key_heads, self.head_size];
        [hidden_size, intermediate_size, vocab_size]
            .iter()
            .all(|it| (1..=LARGEST_SIZE).contains(it))
            && heads.iter().all(|it| (1..=LARGEST_HEAD).contains(it))
            && (1..=MOST_LAYERS).contains(&self.sizes.num_hidden_layers)
            && self.head_size.is_multiple_of(2)
    }

    pub(crate) fn describe(&self, header: &mut Header) {
        let key = |name: &str| format!("{}.{name}", self.family);
        header.text("general.architecture", &self.family);
        for (name, number) in [
            ("context_length", self.sizes.max_position_embeddings),
            ("block_count", self.sizes.num_hidden_layers),
            ("embedding_length", self.sizes.hidden_size),
            ("feed_forward_length", self.sizes.intermediate_size),
            ("vocab_size", self.sizes.vocab_size),
            ("attention.head_count", self.sizes.num_attention_heads),
            ("attention.head_count_kv", self.key_heads),
            ("attention.key_length", self.head_size),
            ("attention.value_length", self.head_size),
            ("rope.dimension_count", self.head_size),
        ] {
            header.number(&key(name), number);
        }
        header.real(&key("attention.layer_norm_rms_epsilon"), self.sizes.rms_norm_eps);
        header.real(&key("rope.freq_base"), self.rope_base);
        if let Rope::Linear { factor } = self.rope {
            header.text(&key("rope.scaling.type"), "linear");
            header.real(&key("rope.scaling.factor"), factor);
        }
    }

    /// What Llama 3 divides each rotation's frequency by: 1 for short waves, `factor` for long ones.
    pub(crate) fn rope_divisors(&self) -> Option<Vec<f32>> {
        let Rope::Llama3 {
            factor,
            low_freq_factor: low,
            high_freq_factor: high,
            original_max_position_embeddings: window,
        } = self.rope
        else {
            return None;
        };
        let divisor = |pair: u32| {
            let wavelength = TAU * self.rope_base.powf(2.0 * pair as f32 / self.head_size as f32);
            let unscaled = ((window / wavelength - low) / (high - low)).clamp(0.0, 1.0);
            1.0 / ((1.0 - unscaled) / factor + unscaled)
        };
        Some((0..self.head_size / 2).map(divisor).collect())
    }

    /// Every tensor that the published weights must hold, in the order of the converted file.
    pub(crate) fn tensors(&self, quantisation: Quantisation) -> Vec<Tensor> {
        let Sizes { hidden_size: hidden, intermediate_size: inner, vocab_size, .. } = self.sizes;
        let queries = self.sizes.num_attention_heads * self.head_size;
        let keys = self.key_heads * self.head_size;
        let mut tensors = Vec::new();
        let mut add = |published: &str, name: &str, rows: u32, columns: u32, role: Role| {
            let is_rotated = matches!(role, Role::Query | Role::Key);
            tensors.push(Tensor {
                published: format!("{published}.weight"),
                name: format!("{name}.weight"),
                rows: rows as usize,
                columns: columns as usize,
                encoding: role.encoding(columns as usize, quantisation),
                interleaved_head: is_rotated.then_some(self.head_size as usize),
            });
        };
        add("model.embed_tokens", "token_embd", vocab_size, hidden, Role::Vocabulary);
        for layer in 0..self.sizes.num_hidden_layers {
            for (published, name, rows, columns, role) in [
                ("input_layernorm", "attn_norm", 1, hidden, Role::Norm),
                ("self_attn.q_proj", "attn_q", queries, hidden, Role::Query),
                ("self_attn.k_proj", "attn_k", keys, hidden, Role::Key),
                ("self_attn.v_proj", "attn_v", keys, hidden, Role::Value),
                ("self_attn.o_proj", "attn_output", hidden, queries, Role::Other),
                ("post_attention_layernorm", "ffn_norm", 1, hidden, Role::Norm),
                ("mlp.gate_proj", "ffn_gate", inner, hidden, Role::Other),
                ("mlp.up_proj", "ffn_up", inner, hidden, Role::Other),
                ("mlp.down_proj", "ffn_down", hidden, inner, Role::Other),
            ] {
                let published = format!("model.layers.{layer}.{published}");
                add(&published, &format!("blk.{layer}.{name}"), rows, columns, role);
            }
        }
        add("model.norm", "output_norm", 1, hidden, Role::Norm);
        if !self.sizes.tie_word_embeddings {
            add("lm_head", "output", vocab_size, hidden, Role::Vocabulary);
        }
        tensors
    }
}

impl Tensor {
    pub(crate) fn bytes(&self) -> u64 {
        self.rows as u64 * self.encoding.row_bytes(self.columns) as u64
    }
}

impl Role {
    fn encoding(self, columns: usize, quantisation: Quantisation) -> Encoding {
        match self {
            _ if !Encoding::fits_blocks(columns) => Encoding::F32,
            Self::Norm => Encoding::F32,
            // These are a small part of the model, and suffer most from rounding.
            Self::Vocabulary | Self::Key | Self::Value => Encoding::Q8,
            Self::Query | Self::Other => quantisation.encoding(),
        }
    }
}

/// A field whose value the engines would not follow.
fn unsupported_field(config: &Value) -> Option<&'static str> {
    let allowed = [
        ("quantization_config", Value::Null),
        ("attention_bias", false.into()),
        ("mlp_bias", false.into()),
        ("hidden_act", "silu".into()),
        ("use_sliding_window", false.into()),
        ("no_rope_layer_interval", 4.into()),
    ];
    let mut allowed = allowed.into_iter();
    allowed
        .find(|(field, value)| !config[field].is_null() && config[field] != *value)
        .map(|it| it.0)
}

fn rope_base(config: &Value) -> f32 {
    let given = config["rope_theta"].as_f64().or(config["rope_parameters"]["rope_theta"].as_f64());
    given.unwrap_or(10_000.0) as f32
}

/// Each generation of `transformers` has its own names for the scaling and its type.
fn rope(config: &Value) -> serde_json::Result<Rope> {
    let given = config["rope_scaling"].as_object().or(config["rope_parameters"].as_object());
    let mut fields = given.cloned().unwrap_or_default();
    let older_name = fields.remove("type");
    fields.entry("rope_type").or_insert(older_name.unwrap_or("default".into()));
    Rope::deserialize(Value::Object(fields))
}
