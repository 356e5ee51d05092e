//! Writes the head of a GGUF file, version 3: its keys, and where each tensor lies.

use crate::quantise::Encoding;

pub(crate) const MAGIC: &[u8] = b"GGUF";
/// The data of each tensor begins at a multiple of this.
pub(crate) const ALIGNMENT: u64 = 32;
const VERSION: u32 = 3;

/// The format's tags for the types of values.
#[derive(Clone, Copy)]
pub(crate) enum Tag {
    U32 = 4,
    I32 = 5,
    F32 = 6,
    Bool = 7,
    Text = 8,
    List = 9,
}

#[derive(Default)]
pub(crate) struct Header {
    keys: Vec<u8>,
    key_count: u64,
    tensors: Vec<u8>,
    tensor_count: u64,
    /// Where the next tensor's data will begin.
    offset: u64,
}

impl Header {
    pub(crate) fn number(&mut self, key: &str, value: u32) {
        self.key(key, Tag::U32).extend(value.to_le_bytes());
    }

    pub(crate) fn real(&mut self, key: &str, value: f32) {
        self.key(key, Tag::F32).extend(value.to_le_bytes());
    }

    pub(crate) fn switch(&mut self, key: &str, value: bool) {
        self.key(key, Tag::Bool).push(value.into());
    }

    pub(crate) fn text(&mut self, key: &str, value: &str) {
        push_text(self.key(key, Tag::Text), value);
    }

    pub(crate) fn texts(&mut self, key: &str, values: &[String]) {
        let bytes = self.list(key, Tag::Text, values.len());
        for value in values {
            push_text(bytes, value);
        }
    }

    pub(crate) fn integers(&mut self, key: &str, values: &[i32]) {
        self.list(key, Tag::I32, values.len())
            .extend(values.iter().flat_map(|it| it.to_le_bytes()));
    }

    pub(crate) fn reals(&mut self, key: &str, values: &[f32]) {
        self.list(key, Tag::F32, values.len())
            .extend(values.iter().flat_map(|it| it.to_le_bytes()));
    }

    /// Lists a tensor. Their data must follow in the same order, each padded to the alignment.
    pub(crate) fn tensor(&mut self, name: &str, rows: usize, columns: usize, encoding: Encoding) {
        let dimensions: &[usize] = if rows == 1 { &[columns] } else { &[columns, rows] };
        push_text(&mut self.tensors, name);
        self.tensors.extend((dimensions.len() as u32).to_le_bytes());
        self.tensors.extend(dimensions.iter().flat_map(|size| (*size as u64).to_le_bytes()));
        self.tensors.extend((encoding as u32).to_le_bytes());
        self.tensors.extend(self.offset.to_le_bytes());
        self.tensor_count += 1;
        let bytes = rows as u64 * encoding.row_bytes(columns) as u64;
        self.offset += bytes.next_multiple_of(ALIGNMENT);
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        let counts = [self.tensor_count.to_le_bytes(), self.key_count.to_le_bytes()];
        [MAGIC, &VERSION.to_le_bytes(), counts.as_flattened(), &self.keys, &self.tensors].concat()
    }

    fn key(&mut self, key: &str, tag: Tag) -> &mut Vec<u8> {
        self.key_count += 1;
        push_text(&mut self.keys, key);
        self.keys.extend((tag as u32).to_le_bytes());
        &mut self.keys
    }

    fn list(&mut self, key: &str, items: Tag, length: usize) -> &mut Vec<u8> {
        let bytes = self.key(key, Tag::List);
        bytes.extend((items as u32).to_le_bytes());
        bytes.extend((length as u64).to_le_bytes());
        bytes
    }
}

fn push_text(bytes: &mut Vec<u8>, text: &str) {
    bytes.extend((text.len() as u64).to_le_bytes());
    bytes.extend(text.as_bytes());
}
