use agentry_gguf::Quantisation::FourBits;
use serde_json::{Value, json};

use crate::published::Published;

fn key(model: &Published, name: &str) -> Value {
    model.convert(FourBits).unwrap().keys[format!("tokenizer.ggml.{name}")].take()
}

#[test]
fn each_row_of_the_embedding_gets_a_token_and_a_kind() {
    let mut model = Published::new();
    let tokens = json!(["a", "b", "ab", "<s>", "<end>", "<think>", "[PAD6]", "[PAD7]"]);
    assert_eq!(key(&model, "tokens"), tokens);
    assert_eq!(key(&model, "token_type"), json!([1, 1, 1, 3, 3, 4, 5, 5]));
    assert_eq!((key(&model, "bos_token_id"), key(&model, "eos_token_id")), (json!(3), json!(4)));
    assert_eq!(key(&model, "add_bos_token"), false);

    model.tokenizer["model"]["merges"] = json!([["a", "b"]]);
    model.tokenizer["post_processor"] = json!({"processors": [{"single": [{"SpecialToken": {}}]}]});
    assert_eq!(
        (key(&model, "merges"), key(&model, "add_bos_token")),
        (json!(["a b"]), json!(true))
    );
}

#[test]
fn an_unknown_way_to_cut_words_is_refused() {
    let mut model = Published::new();
    assert_eq!(key(&model, "pre"), "gpt-2");
    let steps = |first| json!({"pretokenizers": [first, {"type": "ByteLevel"}]});
    model.tokenizer["pre_tokenizer"] = steps(json!({"type": "Digits", "individual_digits": true}));
    assert_eq!(key(&model, "pre"), "smollm");
    model.tokenizer["pre_tokenizer"] = steps(json!({"type": "Split", "pattern": {"Regex": "."}}));
    assert!(model.convert(FourBits).unwrap_err().to_string().contains("cuts text in a way"));
}

#[test]
fn llama_2_gets_scores_in_the_order_of_its_merges() {
    let mut model = Published::new();
    model.tokenizer["model"] = json!({
        "byte_fallback": true,
        "vocab": {"a": 0, "<0x0A>": 1, "aaa": 2, "<unk>": 6, "aa": 7},
        "merges": ["a a", "aa a", "a aa"],
    });
    model.settings["unk_token"] = "<unk>".into();
    assert_eq!(key(&model, "model"), "llama");
    assert_eq!(key(&model, "token_type"), json!([1, 6, 1, 3, 3, 4, 2, 1]));
    assert_eq!(key(&model, "scores"), json!([-3.0, -3.0, -1.0, -3.0, -3.0, -3.0, -3.0, -0.0]));
}
