//! A reader of GGUF that shares nothing with the writer.

use std::collections::HashMap;

use half::f16;
use serde_json::{Value, json};

#[derive(Debug)]
pub(crate) struct Gguf {
    pub(crate) bytes: Vec<u8>,
    pub(crate) keys: Value,
    /// The type and the rows of each tensor.
    pub(crate) tensors: HashMap<String, (u32, Vec<Vec<f32>>)>,
}

struct Cursor<'a>(&'a [u8]);

impl Gguf {
    pub(crate) fn parse(bytes: Vec<u8>) -> Self {
        let mut cursor = Cursor(&bytes);
        assert_eq!(&cursor.take(), b"GGUF\x03\0\0\0");
        let (tensor_count, key_count) = (cursor.size(), cursor.size());
        let mut keys = json!({});
        for _ in 0..key_count {
            let (key, tag) = (cursor.text(), cursor.number());
            keys[key] = cursor.value(tag);
        }
        let mut listed = Vec::new();
        for _ in 0..tensor_count {
            let name = cursor.text();
            let sizes: Vec<_> = (0..cursor.number()).map(|_| cursor.size()).collect();
            listed.push((name, sizes, cursor.number(), cursor.size()));
        }
        let data = &bytes[(bytes.len() - cursor.0.len()).next_multiple_of(32)..];
        let tensors = listed.into_iter().map(|(name, sizes, kind, offset)| {
            assert_eq!(offset % 32, 0);
            let mut cursor = Cursor(&data[offset..]);
            let rows = (0..*sizes.get(1).unwrap_or(&1)).map(|_| cursor.row(kind, sizes[0]));
            (name, (kind, rows.collect()))
        });
        Self { tensors: tensors.collect(), keys, bytes }
    }
}

impl Cursor<'_> {
    fn take<const N: usize>(&mut self) -> [u8; N] {
        self.0.split_off(..N).unwrap().try_into().unwrap()
    }

    fn number(&mut self) -> u32 {
        u32::from_le_bytes(self.take())
    }

    fn size(&mut self) -> usize {
        u64::from_le_bytes(self.take()) as usize
    }

    fn text(&mut self) -> String {
        let length = self.size();
        String::from_utf8(self.0.split_off(..length).unwrap().into()).unwrap()
    }

    fn value(&mut self, tag: u32) -> Value {
        match tag {
            4 | 5 => self.number().into(),
            6 => f32::from_le_bytes(self.take()).into(),
            7 => (self.take() == [1]).into(),
            8 => self.text().into(),
            _ => {
                assert_eq!(tag, 9);
                let items = self.number();
                (0..self.size()).map(|_| self.value(items)).collect()
            }
        }
    }

    fn row(&mut self, kind: u32, columns: usize) -> Vec<f32> {
        if kind == 0 {
            return (0..columns).map(|_| f32::from_le_bytes(self.take())).collect();
        }
        let mut row = Vec::new();
        while row.len() < columns {
            let scale = f16::from_le_bytes(self.take()).to_f32();
            if kind == 8 {
                row.extend(self.take::<32>().map(|byte| f32::from(byte.cast_signed()) * scale));
            } else {
                let bytes = self.take::<16>();
                let nibbles = [bytes.map(|byte| byte & 15), bytes.map(|byte| byte >> 4)].concat();
                row.extend(nibbles.iter().map(|nibble| (f32::from(*nibble) - 8.0) * scale));
            }
        }
        row
    }
}
