//! A tiny model, as a publisher would upload it.

use std::fs;
use std::ops::ControlFlow;

use agentry_gguf::{Error, Quantisation};
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

use crate::reader::Gguf;

pub(crate) const WIDTH: usize = 32;

pub(crate) struct Published {
    pub(crate) config: Value,
    pub(crate) tokenizer: Value,
    pub(crate) settings: Value,
    pub(crate) number_type: Dtype,
    /// Each name, and its rows.
    pub(crate) tensors: Vec<(String, Vec<Vec<f32>>)>,
}

impl Published {
    /// One layer, with four heads of eight rows that share two heads of keys.
    pub(crate) fn new() -> Self {
        let mut random = fastrand::Rng::with_seed(14);
        // A sum of uniform numbers is bell-shaped, as real weights are.
        let mut weight = move || (0..6).map(|_| random.f32() - 0.5).sum::<f32>();
        let shapes = [
            ("embed_tokens", 8, WIDTH),
            ("layers.0.input_layernorm", 1, WIDTH),
            ("layers.0.self_attn.q_proj", WIDTH, WIDTH),
            ("layers.0.self_attn.k_proj", 16, WIDTH),
            ("layers.0.self_attn.v_proj", 16, WIDTH),
            ("layers.0.self_attn.o_proj", WIDTH, WIDTH),
            ("layers.0.post_attention_layernorm", 1, WIDTH),
            ("layers.0.mlp.gate_proj", 41, WIDTH),
            ("layers.0.mlp.up_proj", 41, WIDTH),
            ("layers.0.mlp.down_proj", WIDTH, 41),
            ("norm", 1, WIDTH),
        ];
        let tensors = shapes.map(|(name, rows, columns)| {
            let rows = (0..rows).map(|_| (0..columns).map(|_| weight()).collect()).collect();
            (format!("model.{name}.weight"), rows)
        });
        Self {
            config: json!({
                "model_type": "llama", "hidden_size": WIDTH, "intermediate_size": 41,
                "num_hidden_layers": 1, "num_attention_heads": 4, "num_key_value_heads": 2,
                "vocab_size": 8, "max_position_embeddings": 4096, "rms_norm_eps": 1e-5,
                "tie_word_embeddings": true, "bos_token_id": 3, "eos_token_id": [3, 4],
            }),
            tokenizer: json!({
                "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]},
                "added_tokens": [
                    {"id": 3, "content": "<s>", "special": true},
                    {"id": 4, "content": "<end>", "special": true},
                    {"id": 5, "content": "<think>"},
                ],
                "pre_tokenizer": {"type": "ByteLevel"},
            }),
            settings: json!({"eos_token": {"content": "<end>"}, "chat_template": "{{ messages }}"}),
            number_type: Dtype::F32,
            tensors: tensors.into(),
        }
    }

    pub(crate) fn rows(&self, name: &str) -> &[Vec<f32>] {
        &self.tensors.iter().find(|(published, _)| published.contains(name)).unwrap().1
    }

    pub(crate) fn convert(&self, quantisation: Quantisation) -> Result<Gguf, Error> {
        self.convert_after(quantisation, |_| {})
    }

    /// Writes the weights as two files, of which `damage` may change the last.
    pub(crate) fn convert_after(
        &self,
        quantisation: Quantisation,
        damage: impl Fn(&mut Vec<u8>),
    ) -> Result<Gguf, Error> {
        let folder = tempfile::tempdir().unwrap();
        let descriptions = [&self.config, &self.tokenizer, &self.settings];
        for (name, content) in agentry_gguf::DESCRIPTIONS.iter().zip(descriptions) {
            fs::write(folder.path().join(name), content.to_string()).unwrap();
        }
        let shards = ["1", "2"].map(|name| folder.path().join(name));
        let (first, second) = self.tensors.split_at(4);
        let (first, mut second) = (self.shard(first), self.shard(second));
        damage(&mut second);
        fs::write(&shards[0], first).unwrap();
        fs::write(&shards[1], second).unwrap();

        let (mut bytes, mut stated_total) = (Vec::new(), 0);
        agentry_gguf::convert(
            folder.path(),
            &shards,
            quantisation,
            &mut bytes,
            &mut |_, total| {
                stated_total = total;
                ControlFlow::Continue(())
            },
        )?;
        assert_eq!(stated_total, bytes.len() as u64);
        Ok(Gguf::parse(bytes))
    }

    fn shard(&self, tensors: &[(String, Vec<Vec<f32>>)]) -> Vec<u8> {
        let encode = |weight: &f32| match self.number_type {
            Dtype::BF16 => bf16::from_f32(*weight).to_le_bytes().to_vec(),
            Dtype::F16 | Dtype::I16 => f16::from_f32(*weight).to_le_bytes().to_vec(),
            _ => weight.to_le_bytes().to_vec(),
        };
        let data: Vec<Vec<u8>> = tensors
            .iter()
            .map(|(_, rows)| rows.iter().flatten().flat_map(encode).collect())
            .collect();
        let views = tensors.iter().zip(&data).map(|((name, rows), data)| {
            let shape = if rows.len() == 1 { vec![WIDTH] } else { vec![rows.len(), rows[0].len()] };
            (name, TensorView::new(self.number_type, shape, data).unwrap())
        });
        safetensors::serialize(views, None).unwrap()
    }
}
