//! PDFs, through this crate's own converter.

use std::time::Duration;

use agentry_tool_web::{Error, Options};

use crate::support::*;

fn reading() -> Options {
    options().pdf_converter(env!("CARGO_BIN_EXE_agentry-pdf-text"), [""; 0])
}

fn says(text: &str) -> String {
    format!("BT /F 12 Tf 72 720 Td ({text}) Tj ET")
}

/// A page for each content stream. Each may also draw itself, as `/Self`.
fn pdf(pages: &[&str]) -> Vec<u8> {
    let kids: String = (0..pages.len()).map(|n| format!("{} 0 R ", 4 + 2 * n)).collect();
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Kids[{kids}]/Count {}/MediaBox[0 0 612 792]>>", pages.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>".to_owned(),
    ];
    for content in pages {
        let stream = objects.len() + 2;
        let resources = format!("<</Font<</F 3 0 R>>/XObject<</Self {stream} 0 R>>>>");
        objects.push(format!(
            "<</Type/Page/Parent 2 0 R/Contents {stream} 0 R/Resources{resources}>>"
        ));
        objects.push(format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()));
    }
    let (mut file, mut index) = ("%PDF-1.4\n".to_owned(), String::new());
    for (number, object) in objects.iter().enumerate() {
        index += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", number + 1);
    }
    let (size, start) = (objects.len() + 1, file.len());
    file += &format!("xref\n0 {size}\n0000000000 65535 f \n{index}");
    ok(
        "application/pdf",
        file + &format!("trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{start}\n%%EOF"),
    )
}

#[tokio::test]
async fn each_page_gets_a_heading() {
    let page = fetch(reading(), pdf(&[&says("First"), "", &says("# Third")])).await.unwrap();
    assert_eq!(page.text(), "## Page 1\n\nFirst\n\n## Page 3\n\n\\# Third\n");
}

#[tokio::test]
async fn a_page_that_panics_the_parser_costs_only_itself() {
    let page = fetch(reading(), pdf(&["/Missing Do", &says("Second")])).await.unwrap();
    assert_has(page.text(), "could not be read.]\n\n## Page 2\n\nSecond");
}

#[tokio::test]
async fn a_page_that_overflows_the_stack_costs_only_the_rest() {
    let page = fetch(reading(), pdf(&[&says("First"), "/Self Do"])).await.unwrap();
    assert_eq!((page.text(), page.is_truncated()), ("## Page 1\n\nFirst\n", true));
}

#[tokio::test]
async fn what_cannot_be_read_says_why() {
    let error = async |options, response| fetch(options, response).await.unwrap_err().to_string();
    assert_has(&error(reading(), ok("text/plain", "%PDF-1.4 and no more")).await, "damaged");
    assert_has(&error(reading(), pdf(&[""])).await, "holds no text");
    assert_has(&error(reading().max_bytes(100), pdf(&[""])).await, "over the limit of 100 bytes");
    assert_has(&error(options(), pdf(&[""])).await, "no converter");
    let absent = options().pdf_converter("/no/such/program", ["-"]);
    assert_has(&error(absent, pdf(&[""])).await, "/no/such/program");
}

#[tokio::test]
async fn a_converter_is_held_to_the_deadline_and_the_cap() {
    let limit = Duration::from_millis(300);
    let slow = options().timeout(limit).pdf_converter("sleep", ["600"]);
    let result = fetch(slow, pdf(&[""])).await;
    assert!(
        matches!(result, Err(Error::Timeout { limit: given, .. }) if given == limit),
        "{result:?}"
    );
    let endless = options().max_bytes(5_000).pdf_converter("yes", ["text"]);
    assert!(fetch(endless, pdf(&[""])).await.unwrap().is_truncated());
}

#[tokio::test]
async fn ligatures_become_letters() {
    let page = fetch(options().pdf_converter("echo", ["conﬁg oﬄine"]), pdf(&[""])).await.unwrap();
    assert_eq!(page.text(), "## Page 1\n\nconfig offline\n");
}
