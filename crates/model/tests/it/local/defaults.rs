//! Which model runs when none is named.

use std::fs;

use agentry_testkit::Turn;

use super::Machine;

const SMALL: &str = "unsloth/Qwen3.5-2B-GGUF";
const LAST: &str = "HuggingFaceTB/SmolLM3-3B";

fn machine() -> Machine {
    Machine::new(&[], &Turn::raw(200, "")).with_repository(LAST, &[("m.gguf", b"GGUF")])
}

#[tokio::test]
async fn a_refused_default_gives_way_to_the_next_with_a_line() {
    let mut machine = machine().with_repository(SMALL, &[("m-Q4_K_M.gguf", b"GGUF")]);
    assert!(machine.find_or_default(None).await.unwrap().name().starts_with(SMALL));

    // A gated repository still lists its files.
    let file = format!("/{SMALL}/resolve/main/m-Q4_K_M.gguf");
    machine.hub = machine.hub.with_page(&file, Turn::error(403, "gated"));
    let mut local = machine.find_or_default(None).await.unwrap();
    let notice = local.take_notices().pop().unwrap();
    assert!(notice.contains(SMALL) && notice.contains("403, gated"), "{notice}");
    assert_eq!(local.name(), LAST);
    assert!(!machine.path("models").exists());
}

#[tokio::test]
async fn a_default_on_the_disk_comes_before_a_better_one() {
    let machine = machine().with_repository(SMALL, &[("m-Q4_K_M.gguf", b"GGUF")]);
    fs::create_dir_all(machine.path("models").join(LAST)).unwrap();
    fs::write(machine.path("models").join(LAST).join("m-Q4_0.gguf"), "GGUF").unwrap();
    assert_eq!(machine.find_or_default(None).await.unwrap().name(), LAST);
    assert_eq!(machine.hub.paths(), [""; 0]);
}

#[tokio::test]
async fn neither_a_named_model_nor_a_failing_hub_leads_to_another() {
    let mut machine = machine();
    assert!(machine.error(SMALL).await.contains("refused the download"));
    let list = format!("/api/models/{SMALL}/tree/main");
    machine.hub = machine.hub.with_page(&list, Turn::error(500, "down"));
    let error = machine.find_or_default(None).await.unwrap_err().message;
    assert!(error.contains("cannot download"), "{error}");
    assert!(machine.hub.paths().iter().all(|request| !request.contains(LAST)));
}
