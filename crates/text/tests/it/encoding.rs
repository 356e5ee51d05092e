use std::io::{self, Read};

use agentry_text::{EncodeError, Encoding, NotText, Reader, decode};
use proptest::prelude::*;

const SAMPLES: &[(&str, &str)] = &[
    ("windows-1252", "// Le café est très chaud, déjà prêt\n"),
    ("windows-1250", "// Příliš žluťoučký kůň úpěl ďábelské ódy\n"),
    ("windows-1251", "// Привет, это проверка кодировки\n"),
    ("KOI8-U", "// Привет, это проверка кодировки\n"),
    ("Shift_JIS", "// これは日本語の表示テストです\n"),
    ("EUC-JP", "// これは日本語の表示テストです\n"),
    ("GBK", "// 这是一个中文注释，用于测试\n"),
    ("Big5", "// 這是一個中文註解，用於測試\n"),
    ("EUC-KR", "// 이것은 한국어 주석입니다\n"),
    ("UTF-8", "// naïve 日本語 😀\n"),
];

fn encode(name: &str, text: &str) -> Vec<u8> {
    encoding_rs::Encoding::for_label(name.as_bytes()).unwrap().encode(text).0.into_owned()
}

/// Hands out a few bytes at a time.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let limit = buffer.len().min(self.1);
        self.0.read(&mut buffer[..limit])
    }
}

fn stream(bytes: &[u8], step: usize) -> io::Result<(String, Encoding)> {
    let mut reader = Reader::new(Trickle(bytes, step))?;
    let mut text = Vec::new();
    reader.read_to_end(&mut text)?;
    Ok((String::from_utf8_lossy(&text).into_owned(), reader.encoding()))
}

#[test]
fn code_pages_are_found_however_late_they_show() {
    for (name, line) in SAMPLES {
        for ascii in [0, 8191, 65_535, 200_000] {
            let text = format!("{}{line}end\n", "\n".repeat(ascii));
            let bytes = encode(name, &text);
            let whole = decode(&bytes).unwrap();
            assert_eq!(whole.encoding().name(), *name);
            assert!(whole.text() == text, "{name}");
            assert!(stream(&bytes, usize::MAX).unwrap() == (text, whole.encoding()), "{name}");
        }
    }
}

#[test]
fn a_few_words_are_enough_in_the_commonest_code_pages() {
    for (name, text) in [
        ("windows-1252", "el archivo «%s» no es válido"),
        ("windows-1252", "Requête"),
        ("windows-1252", "¡Observe!"),
        ("windows-1252", "it’s “quoted”"),
        ("windows-1250", "nie udało się"),
        ("windows-1251", "// привет"),
        ("Shift_JIS", "// 日本語"),
        ("Shift_JIS", "// です"),
        ("GBK", "// 中文"),
    ] {
        assert_eq!(decode(&encode(name, text)).unwrap().text(), text);
    }
}

#[test]
fn a_long_transcoded_stream_is_whole() {
    let text = "\u{feff}".to_owned() + &"日本語 😀\r\n".repeat(30_000);
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert!(stream(&bytes, 70_001).unwrap().0 == text.trim_start_matches('\u{feff}'));
}

#[test]
fn a_declared_code_page_beats_a_guess() {
    let bytes = encode("koi8-r", "# -*- coding: koi8-r -*-\nя\n");
    assert!(decode(&bytes).unwrap().text().ends_with("я\n"));
    assert!(stream(&bytes, 3).unwrap().0.ends_with("я\n"));
    assert_eq!(decode("# coding: latin-1\né".as_bytes()).unwrap().encoding().name(), "UTF-8");
}

#[test]
fn a_stray_byte_leaves_a_file_utf8_and_survives_a_change() {
    let bytes = b"\xC3\xA9 \xC3\xA9 \x89 x \xC3";
    let decoded = decode(bytes).unwrap();
    assert_eq!(decoded.text(), "é é \u{FFFD} x \u{FFFD}");
    assert_eq!(decoded.splice(&[(10..11, "y")]).unwrap(), b"\xC3\xA9 \xC3\xA9 \x89 y \xC3");
}

#[test]
fn what_is_not_text_is_named() {
    assert_eq!(Encoding::sniff(b"\x7FELF\x02\x01\x01\0\0\0"), Err(NotText::Binary));
    assert_eq!(Encoding::sniff(b"\x93\x02\xF1\x11\x05\x88abc"), Err(NotText::Binary));
    assert_eq!(Encoding::sniff(b"\xFF\xFE\0\0a\0\0\0"), Err(NotText::Utf32));
    assert!(Encoding::sniff(b"\x1b[1mlog\x1b[0m\x07\n").unwrap().is_plain());
    assert!(Encoding::sniff(b"").unwrap().is_plain());
}

#[test]
fn text_that_cannot_be_stored_safely_is_refused() {
    let latin = decode(b"caf\xE9\n").unwrap();
    assert_eq!(latin.splice(&[(0..0, "日")]), Err(EncodeError::Lacks('日', "windows-1252")));

    let bytes = encode("windows-1251", "// Привет\n");
    let brief = decode(&bytes).unwrap();
    assert_eq!(brief.splice(&[(0..0, "я")]), Err(EncodeError::Unsure('я', "windows-1251")));
    assert_eq!(brief.splice(&[(0..0, "т")]).unwrap(), encode("windows-1251", "т// Привет\n"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_stream_agrees_with_the_whole(
        mark in prop::sample::select(vec![&b""[..], b"\xFF\xFE", b"\xFE\xFF", b"\xEF\xBB\xBF"]),
        body in prop::collection::vec(prop_oneof![32..=255_u8, Just(b'\r'), Just(b'a')], 0..60),
        step in 1..9_usize,
    ) {
        let bytes = [mark, &body].concat();
        let whole = decode(&bytes).ok().map(|whole| (whole.text().to_owned(), whole.encoding()));
        prop_assert_eq!(stream(&bytes, step).ok(), whole);
    }

    #[test]
    fn large_reads_agree_with_the_whole(
        ascii in 8_180..9_000_usize,
        body in prop::collection::vec(prop_oneof![128..=255_u8, b'a'..=b'z'], 0..40),
        step in prop_oneof![1..9_usize, 8_180..9_000_usize],
    ) {
        let bytes: Vec<_> = b"line of text\n".iter().cycle().take(ascii).chain(&body).copied().collect();
        let whole = decode(&bytes).unwrap();
        let mut reader = Reader::new(Trickle(&bytes, step)).unwrap();
        let (mut buffer, mut text) = (vec![0; 1 << 17], Vec::new());
        while let count @ 1.. = reader.read(&mut buffer).unwrap() {
            text.extend(&buffer[..count]);
        }
        prop_assert_eq!(reader.encoding(), whole.encoding());
        prop_assert!(String::from_utf8_lossy(&text) == whole.text());
    }

    #[test]
    fn a_splice_keeps_every_other_byte_even_invalid_ones(
        (name, line) in prop::sample::select(SAMPLES),
        before in prop::collection::vec(0x80..=0xFF_u8, 0..4),
        after in prop::collection::vec(0x80..=0xFF_u8, 0..4),
    ) {
        let sample = encode(name, &line.repeat(3));
        let file = |word: &[u8]| [&sample, &before[..], b" ", word, b" ", &after].concat();
        let bytes = file(b"old");
        let decoded = decode(&bytes).unwrap();
        let at = decoded.text().find(" old").unwrap();
        prop_assert_eq!(decoded.splice(&[(at..at + 4, " newer")]).unwrap(), file(b"newer"));
    }
}
