use agentry_gguf::Quantisation::{EightBits, FourBits};
use agentry_gguf::{Architecture, Summary};
use safetensors::Dtype;
use serde_json::json;

use crate::published::Published;

/// The size of the differences, as a share of the size of the weights.
fn error(read: &[Vec<f32>], published: &[Vec<f32>]) -> f32 {
    assert_eq!((read.len(), read[0].len()), (published.len(), published[0].len()));
    let pairs = read.iter().flatten().zip(published.iter().flatten());
    let wrong: f32 = pairs.map(|(read, published)| (read - published).powi(2)).sum();
    (wrong / published.iter().flatten().map(|weight| weight * weight).sum::<f32>()).sqrt()
}

#[test]
fn weights_of_each_number_type_come_back_within_their_rounding() {
    for number_type in [Dtype::F32, Dtype::F16, Dtype::BF16] {
        let model = Published { number_type, ..Published::new() };
        let converted = model.convert(FourBits).unwrap();
        assert_eq!(converted.tensors.len(), model.tensors.len());
        for (name, published, kind, most) in [
            ("token_embd", "embed_tokens", 8, 0.007),
            ("blk.0.attn_v", "v_proj", 8, 0.007),
            ("blk.0.ffn_gate", "gate_proj", 2, 0.085),
            ("blk.0.ffn_up", "up_proj", 2, 0.085),
            ("blk.0.attn_output", "o_proj", 2, 0.085),
            // Its rows do not divide into blocks.
            ("blk.0.ffn_down", "down_proj", 0, 0.003),
            ("blk.0.ffn_norm", "post_attention", 0, 0.003),
            ("output_norm", "model.norm", 0, 0.003),
        ] {
            let (stored_as, rows) = &converted.tensors[&format!("{name}.weight")];
            let error = error(rows, model.rows(published));
            assert!(*stored_as == kind && error < most, "{name}: {stored_as}, {error}");
        }
    }
}

#[test]
fn the_rows_of_queries_and_keys_are_interleaved_within_each_head() {
    let model = Published::new();
    let converted = model.convert(EightBits).unwrap();
    for (name, published) in [("blk.0.attn_q.weight", "q_proj"), ("blk.0.attn_k.weight", "k_proj")]
    {
        let heads = model.rows(published).chunks(8);
        let expected: Vec<_> =
            heads.flat_map(|head| [0, 4, 1, 5, 2, 6, 3, 7].map(|row| head[row].clone())).collect();
        assert!(error(&converted.tensors[name].1, &expected) < 0.007);
    }
}

#[test]
fn a_block_of_zeros_stays_zeros() {
    let mut model = Published::new();
    model.tensors.iter_mut().flat_map(|(_, rows)| rows).for_each(|row| row.fill(0.0));
    let converted = model.convert(FourBits).unwrap();
    assert!(converted.tensors.values().flat_map(|it| it.1.concat()).all(|weight| weight == 0.0));
}

#[test]
fn the_header_describes_the_model_and_its_summary_reads_back() {
    let mut model = Published::new();
    model.config["rope_theta"] = 500_000.into();
    model.config["rope_scaling"] = json!({
        "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    });
    let converted = model.convert(FourBits).unwrap();
    assert_eq!(converted.keys["llama.attention.head_count_kv"], 2);
    assert_eq!(converted.keys["llama.rope.dimension_count"], 8);
    assert_eq!(converted.keys["llama.rope.freq_base"], 500_000.0);
    // The wavelengths are 6, 167, 4,443 and 118,143: two short, one between and one long.
    let divisors = &converted.tensors["rope_freqs.weight"].1;
    assert!(error(divisors, &[vec![1.0, 1.0, 2.6945, 8.0]]) < 1e-4, "{divisors:?}");

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &converted.bytes).unwrap();
    let (architecture, template) = ("llama".into(), "{{ messages }}".into());
    assert_eq!(
        Summary::read(file.path()).unwrap(),
        Summary { architecture, window: Some(4096), template }
    );
}

#[test]
fn what_a_conversion_would_get_wrong_is_refused_from_the_config_alone() {
    for (field, value, words) in [
        ("model_type", json!("qwen3"), "its architecture is \"qwen3\""),
        ("quantization_config", json!({"bits": 4}), "`quantization_config`"),
        ("attention_bias", json!(true), "`attention_bias`"),
        ("rope_scaling", json!({"type": "yarn"}), "rope scaling"),
        ("num_attention_heads", json!(0), "out of range"),
        ("vocab_size", json!(4_000_000_000_u32), "out of range"),
        ("hidden_size", json!("wide"), "not valid"),
    ] {
        let mut config = Published::new().config;
        config[field] = value;
        let error = Architecture::parse(config.to_string().as_bytes()).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn weights_that_do_not_fit_their_config_are_refused() {
    let refusal = |change: &dyn Fn(&mut Published)| {
        let mut model = Published::new();
        change(&mut model);
        model.convert(FourBits).unwrap_err().to_string()
    };
    assert!(
        refusal(&|it| it.config["tie_word_embeddings"] = false.into()).contains("lack lm_head")
    );
    assert!(refusal(&|it| it.config["vocab_size"] = 9.into()).contains("config.json says [9, 32]"));
    assert!(refusal(&|it| it.number_type = Dtype::I16).contains("already quantised"));
}

#[test]
fn a_damaged_file_is_an_error_and_never_a_panic() {
    let model = Published::new();
    for length in [0, 7, 100, 5_000] {
        let error = model.convert_after(FourBits, |bytes| bytes.truncate(length)).unwrap_err();
        assert!(error.to_string().contains("not a whole safetensors file"), "{error}");
    }
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let (position, byte) = (random.usize(..700), random.u8(..));
        // A changed weight or blank still converts.
        let _ = model.convert_after(FourBits, |bytes| bytes[position] = byte);
    }
}
