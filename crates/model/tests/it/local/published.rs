//! A publisher's safetensors, from the hub to one GGUF file.

use std::fs;

use agentry_testkit::Turn;
use serde_json::{Value, json};

use super::Machine;

const LAYER: [&str; 7] = [
    "self_attn.q_proj",
    "self_attn.k_proj",
    "self_attn.v_proj",
    "self_attn.o_proj",
    "mlp.gate_proj",
    "mlp.up_proj",
    "mlp.down_proj",
];

/// The files of a model in which every size is 32 and every weight zero.
struct Upload {
    config: Value,
    tokenizer: Value,
    weights: Vec<u8>,
}

impl Upload {
    fn new() -> Self {
        let matrices =
            LAYER.map(|name| format!("layers.0.{name}")).into_iter().chain(["embed_tokens".into()]);
        let norms = ["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"];
        let tensors =
            matrices.map(|name| (name, vec![32, 32])).chain(norms.map(|it| (it.into(), vec![32])));
        let (mut header, mut end) = (json!({}), 0);
        for (name, shape) in tensors {
            let start = end;
            end += 2 * shape.iter().product::<usize>();
            header[format!("model.{name}.weight")] =
                json!({"dtype": "BF16", "shape": shape, "data_offsets": [start, end]});
        }
        let header = header.to_string().into_bytes();
        Self {
            weights: [&(header.len() as u64).to_le_bytes(), &header[..], &vec![0; end]].concat(),
            config: json!({
                "model_type": "smollm3", "hidden_size": 32, "intermediate_size": 32, "vocab_size": 32,
                "num_hidden_layers": 1, "num_attention_heads": 1, "max_position_embeddings": 64,
                "rms_norm_eps": 1e-5, "tie_word_embeddings": true, "eos_token_id": 0,
            }),
            tokenizer: json!({
                "model": {"vocab": {"a": 0}, "merges": []}, "pre_tokenizer": {"type": "ByteLevel"},
            }),
        }
    }

    fn machine(&self) -> Machine {
        let (config, tokenizer) = (self.config.to_string(), self.tokenizer.to_string());
        let files = [
            ("model.safetensors", &self.weights[..]),
            ("onnx/model.safetensors", b"another copy"),
            ("config.json", config.as_bytes()),
            ("tokenizer.json", tokenizer.as_bytes()),
        ];
        Machine::new(&[], &Turn::raw(200, "")).with_repository("o/r", &files)
    }
}

fn stored(machine: &Machine) -> Vec<String> {
    let entries = fs::read_dir(machine.path("models/o/r")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn fetched_weights(machine: &Machine) -> usize {
    machine.hub.paths().iter().filter(|request| request.ends_with(".safetensors")).count()
}

#[tokio::test]
async fn they_are_converted_once_and_only_the_result_is_kept() {
    for (model, result) in [("o/r", "r-Q8_0.gguf"), ("o/r:q4_0", "r-Q4_0.gguf")] {
        let machine = Upload::new().machine();
        let mut local = machine.find(model).await.unwrap();
        assert_eq!(stored(&machine), [""; 0]);
        local.download(|_, _| {}).await.unwrap();
        local.convert(|_, _| {}).await.unwrap();
        assert_eq!(stored(&machine), [result]);

        let requests = machine.hub.paths();
        let again = machine.find(model).await.unwrap();
        assert_eq!((again.missing_bytes(), again.converted_bytes()), (None, None));
        assert_eq!(machine.hub.paths(), requests);
    }
}

#[tokio::test]
async fn an_interrupted_conversion_starts_clean_and_downloads_nothing_again() {
    let machine = Upload::new().machine();
    machine.find("o/r").await.unwrap().download(|_, _| {}).await.unwrap();
    fs::write(machine.path("models/o/r/r-Q8_0.gguf.part"), "GGUF, and half of the rest").unwrap();

    let mut local = machine.find("o/r").await.unwrap();
    assert!(local.missing_bytes().is_none() && local.converted_bytes().is_some());
    local.convert(|_, _| {}).await.unwrap();
    assert!(fs::read(machine.path("models/o/r/r-Q8_0.gguf")).unwrap().starts_with(b"GGUF\x03"));
    assert_eq!((stored(&machine).len(), fetched_weights(&machine)), (1, 1));
}

#[tokio::test]
async fn a_failed_conversion_leaves_nothing_that_looks_whole() {
    let mut upload = Upload::new();
    upload.weights.truncate(2_000);
    let machine = upload.machine();
    let mut local = machine.find("o/r").await.unwrap();
    local.download(|_, _| {}).await.unwrap();
    assert!(local.convert(|_, _| {}).await.unwrap_err().message.contains("it ends early"));
    assert_eq!(stored(&machine), ["published"]);
}

#[tokio::test]
async fn what_cannot_be_converted_or_stored_is_refused_before_the_weights_are_fetched() {
    let huge = json!({"hidden_size": 1 << 20, "intermediate_size": 1 << 20, "head_dim": 32, "num_hidden_layers": 999});
    for (model, changes, words) in [
        ("o/r", json!({"model_type": "gemma3"}), "its architecture is \"gemma3\""),
        ("o/r:Q5_K_M", json!({}), "Q4_0 or Q8_0"),
        ("o/r", huge, "GB are free"),
    ] {
        let mut upload = Upload::new();
        upload.config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let machine = upload.machine();
        let error = machine.error(model).await;
        assert!(error.contains(words), "{error}");
        assert_eq!((stored(&machine).len(), fetched_weights(&machine)), (0, 0));
    }

    let mut upload = Upload::new();
    upload.tokenizer["pre_tokenizer"] = Value::Null;
    let machine = upload.machine();
    let error = machine.find("o/r").await.unwrap().download(|_, _| {}).await.unwrap_err();
    assert!(error.message.contains("cuts text in a way"), "{error}");
    assert_eq!((stored(&machine).len(), fetched_weights(&machine)), (0, 0));
}
