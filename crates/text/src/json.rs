//! A limit on JSON that holds before it is parsed.

/// Parsed, a value of two bytes takes a hundred.
pub const MAX_JSON_VALUES: usize = 1_000_000;

/// Whether `json` has more than [`MAX_JSON_VALUES`], near enough. It builds none of them.
pub fn has_too_many_values(json: &[u8]) -> bool {
    if json.len() <= MAX_JSON_VALUES {
        return false;
    }
    let (mut count, mut in_string, mut bytes) = (0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count > MAX_JSON_VALUES
}
