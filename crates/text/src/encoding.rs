//! Learning how a file stores its text.
//!
//! Two bounded samples decide, so that a stream and a whole file always get the same answer. The
//! head tells text from binary and shows a byte-order mark or UTF-16. Otherwise the bytes that
//! follow the first one outside ASCII tell UTF-8 from a legacy code page.

use std::io;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use memchr::{memchr, memmem};

pub(crate) type Charset = &'static encoding_rs::Encoding;

/// The length of the first sample.
pub(crate) const HEAD: usize = 8 * 1024;
/// The length of the second.
pub(crate) const SAMPLE: usize = 32 * 1024;
/// The ASCII bytes that it begins with: the letters before an accent help to tell the language.
pub(crate) const LEAD_IN: usize = 2;
/// With fewer bytes outside ASCII than this, a guess at a code page is not trusted for writing.
const ENOUGH_EVIDENCE: usize = 8;

/// How a file stores its text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding {
    pub(crate) charset: Charset,
    pub(crate) bom_len: usize,
    /// Lines end in a lone CR, which reads as LF.
    pub(crate) cr_endings: bool,
    /// Whether characters that the file does not yet have can safely be written.
    pub(crate) sure: bool,
}

/// Why bytes cannot be read as text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum NotText {
    /// They hold NULs, or many control characters.
    #[error("it is binary, not text")]
    Binary,
    /// They begin with UTF-32's byte-order mark.
    #[error("it is UTF-32, which is not supported; convert it to UTF-8")]
    Utf32,
}

impl From<NotText> for io::Error {
    fn from(error: NotText) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}

impl Encoding {
    /// Plain UTF-8.
    pub const UTF_8: Self = Self { charset: UTF_8, bom_len: 0, cr_endings: false, sure: true };

    /// The encoding of a whole file. For ASCII and UTF-8 this costs less than one pass over it.
    ///
    /// # Errors
    /// If it is not text.
    pub fn sniff(bytes: &[u8]) -> Result<Self, NotText> {
        let encoding = Self::from_head(bytes)?;
        if !encoding.is_open() {
            return Ok(encoding);
        }
        let ascii = ascii_prefix(bytes);
        if ascii == bytes.len() {
            return Ok(encoding);
        }
        Ok(encoding.settle(&bytes[ascii.saturating_sub(LEAD_IN)..], || declared(bytes)))
    }

    /// Its name in the WHATWG Encoding Standard, such as `UTF-8` or `Shift_JIS`.
    pub fn name(self) -> &'static str {
        self.charset.name()
    }

    /// Whether the file begins with a byte-order mark.
    pub fn has_bom(self) -> bool {
        self.bom_len > 0
    }

    /// Whether the bytes need no decoding: UTF-8 with no mark, and lines that end in LF or CRLF.
    pub fn is_plain(self) -> bool {
        self == Self::UTF_8
    }

    /// What the first [`HEAD`] bytes say. The result may still be [open](Self::is_open).
    pub(crate) fn from_head(bytes: &[u8]) -> Result<Self, NotText> {
        let head = &bytes[..bytes.len().min(HEAD)];
        if head.starts_with(b"\xFF\xFE\0\0") || head.starts_with(b"\0\0\xFE\xFF") {
            return Err(NotText::Utf32);
        }
        let (charset, bom_len) = match encoding_rs::Encoding::for_bom(head) {
            Some(marked) => marked,
            None if memchr(0, head).is_none() => (UTF_8, 0),
            None => (unmarked_utf16(head).ok_or(NotText::Binary)?, 0),
        };
        let wide = (charset != UTF_8).then(|| charset.decode_without_bom_handling(head).0);
        let text = wide.as_ref().map_or(head, |text| text.as_bytes());
        if looks_binary(text) {
            return Err(NotText::Binary);
        }
        // A CR that ends a full head may be half of a CRLF.
        let seen = &text[..text.len() - usize::from(head.len() == HEAD)];
        let cr_endings = memchr(b'\n', text).is_none() && memchr(b'\r', seen).is_some();
        Ok(Self { charset, bom_len, cr_endings, sure: true })
    }

    /// Whether the head left UTF-8 and all code pages possible.
    pub(crate) fn is_open(self) -> bool {
        self.charset == UTF_8 && !self.has_bom()
    }

    /// Decides from `rest`, which begins [`LEAD_IN`] bytes before the first one outside ASCII.
    pub(crate) fn settle(self, rest: &[u8], declared: impl FnOnce() -> Option<Charset>) -> Self {
        let is_whole = rest.len() < SAMPLE;
        let sample = &rest[..rest.len().min(SAMPLE)];
        if is_mostly_utf8(sample, is_whole) {
            return self;
        }
        if let Some(charset) = declared() {
            return Self { charset, ..self };
        }
        let charset = crate::guess::code_page(sample, is_whole);
        let evidence = sample.iter().filter(|byte| !byte.is_ascii()).count();
        // Were windows-1252 the wrong guess, it would lack the letters that could be stored wrongly.
        Self { charset, sure: evidence >= ENOUGH_EVIDENCE || charset == WINDOWS_1252, ..self }
    }
}

/// How many bytes come before the first one outside ASCII.
///
/// A search passes every byte of a tree through here. A block with no branch in it is vectorised.
pub(crate) fn ascii_prefix(bytes: &[u8]) -> usize {
    const BLOCK: usize = 256;
    let is_ascii = |block: &&[u8; BLOCK]| block.iter().fold(0, |all, byte| all | byte).is_ascii();
    let whole = bytes.as_chunks().0.iter().take_while(is_ascii).count() * BLOCK;
    let rest = &bytes[whole..];
    if rest.is_ascii() {
        return bytes.len();
    }
    whole + rest.iter().take_while(|byte| byte.is_ascii()).count()
}

/// The code page that the file's first lines name, as Python, Emacs, XML, HTML and CSS do.
pub(crate) fn declared(bytes: &[u8]) -> Option<Charset> {
    let top = &bytes[..bytes.len().min(512)];
    let ends = ["coding:", "coding=", "charset=", "@charset"]
        .into_iter()
        .filter_map(|key| Some(memmem::find(top, key.as_bytes())? + key.len()));
    ends.filter_map(|end| {
        let value = top[end..].iter().copied().skip_while(|byte| b" \"'".contains(byte));
        let label = value.take_while(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte));
        let label: Vec<u8> = label.collect();
        let bare: Vec<u8> = label.iter().copied().filter(u8::is_ascii_alphanumeric).collect();
        encoding_rs::Encoding::for_label(&label).or_else(|| encoding_rs::Encoding::for_label(&bare))
    })
    .find(|charset| *charset != UTF_8 && charset.is_ascii_compatible())
}

/// A few stray bytes do not make a UTF-8 file something else.
fn is_mostly_utf8(sample: &[u8], is_whole: bool) -> bool {
    let sample = match std::str::from_utf8(sample) {
        Ok(_) => return true,
        Err(error) if error.error_len().is_none() && !is_whole => return true,
        Err(_) => sample,
    };
    let (valid, invalid) = sample.utf8_chunks().fold((0, 0), |(valid, invalid), chunk| {
        let wide = chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        (valid + wide, invalid + chunk.invalid().len())
    });
    valid >= invalid
}

/// UTF-16 without a mark has the zero bytes of its ASCII characters all on one side.
fn unmarked_utf16(head: &[u8]) -> Option<Charset> {
    let units = head.as_chunks::<2>().0;
    let is_text = |byte: u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let is_mostly_ascii = |low: usize| {
        let ascii = units.iter().filter(|unit| unit[1 - low] == 0 && is_text(unit[low])).count();
        ascii >= 2 && ascii * 2 > units.len()
    };
    let found = [UTF_16LE, UTF_16BE].into_iter().enumerate().find(|(low, _)| is_mostly_ascii(*low));
    found.map(|(_, charset)| charset).filter(|_| head.len().is_multiple_of(2))
}

fn looks_binary(text: &[u8]) -> bool {
    // Bell to carriage return, escape and the ASCII separators all occur in real text.
    let is_odd = |byte: &&u8| matches!(**byte, 0x01..=0x06 | 0x0E..=0x19);
    let top = &text[..text.len().min(512)];
    let has_many_odd = || top.iter().filter(is_odd).count() * 32 > top.len();
    memchr(0, text).is_some() || (std::str::from_utf8(top).is_err() && has_many_odd())
}
