//! Reading the part of a hook's event that can matter, in bounded memory.
//!
//! An event holds whatever a tool was given or returned. A JSON library would keep all of that, or fail at a half of a
//! surrogate pair or at deep nesting, and a call whose event cannot be read cannot be held.

use std::io::{self, BufRead};

use serde_json::{Map, Value};
use termd_proto::limits;

/// Deeper values are null, and later members are left out.
const DEPTH: usize = 6;
const KEYS: usize = 256;
const ITEMS: usize = 32;
/// Once this much has been kept, only the two outer levels are, with texts no longer than ids.
const BUDGET: usize = 4 << 20;
const VALUE_COST: usize = 64;

pub struct Abridged {
    pub json: Value,
    /// Whether even a short text may have been cut.
    pub is_over_budget: bool,
}

pub fn read(mut input: impl BufRead) -> io::Result<Abridged> {
    if input.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
        input.consume(3);
    }
    let mut reader = Reader { input, spent: 0 };
    if reader.next_token()? != b'{' {
        return Err(malformed());
    }
    Ok(Abridged { json: reader.object(1)?, is_over_budget: reader.spent > BUDGET })
}

fn malformed() -> io::Error {
    io::Error::other("it is no JSON object")
}

struct Reader<R> {
    input: R,
    spent: usize,
}

impl<R: BufRead> Reader<R> {
    fn peek(&mut self) -> io::Result<u8> {
        self.input.fill_buf()?.first().copied().ok_or_else(|| io::Error::other("it ends too soon"))
    }

    fn next(&mut self) -> io::Result<u8> {
        self.peek().inspect(|_| self.input.consume(1))
    }

    fn peek_token(&mut self) -> io::Result<u8> {
        while self.peek()?.is_ascii_whitespace() {
            self.input.consume(1);
        }
        self.peek()
    }

    fn next_token(&mut self) -> io::Result<u8> {
        self.peek_token().and_then(|_| self.next())
    }

    fn value(&mut self, depth: usize) -> io::Result<Value> {
        self.spent += VALUE_COST;
        match self.next_token()? {
            b'"' => self.text().map(Value::from),
            b'{' | b'[' if depth >= DEPTH || depth >= 2 && self.spent > BUDGET => {
                self.skip_rest().map(|()| Value::Null)
            }
            b'{' => self.object(depth + 1),
            b'[' => self.array(depth + 1),
            first => {
                let mut word = vec![first];
                while !b",]}".contains(&self.peek()?) {
                    let byte = self.next()?;
                    word.extend((word.len() < VALUE_COST).then_some(byte));
                }
                serde_json::from_slice(&word).or(Ok(Value::Null))
            }
        }
    }

    fn object(&mut self, depth: usize) -> io::Result<Value> {
        let mut members = Map::new();
        while self.has_member(b'}', members.len() >= KEYS)? {
            let key = if self.next()? == b'"' { self.text()? } else { return Err(malformed()) };
            if self.next_token()? != b':' {
                return Err(malformed());
            }
            members.insert(key, self.value(depth)?);
        }
        Ok(members.into())
    }

    fn array(&mut self, depth: usize) -> io::Result<Value> {
        let mut items = Vec::new();
        while self.has_member(b']', items.len() >= ITEMS)? {
            items.push(self.value(depth)?);
        }
        Ok(items.into())
    }

    /// Moves on to a container's next member, or else past its end.
    fn has_member(&mut self, closer: u8, is_full: bool) -> io::Result<bool> {
        if self.peek_token()? == b',' {
            self.input.consume(1);
        }
        if is_full || self.peek_token()? == closer { self.skip_rest().map(|()| false) } else { Ok(true) }
    }

    fn skip_rest(&mut self) -> io::Result<()> {
        let mut open = 1_usize;
        while open > 0 {
            match self.next()? {
                b'"' => drop(self.raw_text(0)?),
                b'{' | b'[' => open += 1,
                b'}' | b']' => open -= 1,
                _ => {}
            }
        }
        Ok(())
    }

    fn text(&mut self) -> io::Result<String> {
        let raw = self.raw_text(if self.spent > BUDGET { limits::ID.0 + 8 } else { limits::PROMPT.0 })?;
        self.spent += raw.len();
        let bytes: serde_bytes::ByteBuf =
            serde_json::from_slice(&[b"\"", &raw[..], b"\""].concat()).unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// Reads past a string's closing quote, and returns about so much of it, never cut within an escape.
    fn raw_text(&mut self, most: usize) -> io::Result<Vec<u8>> {
        let mut raw = Vec::new();
        loop {
            self.peek()?;
            let buffer = self.input.fill_buf()?;
            let plain = memchr::memchr2(b'"', b'\\', buffer).unwrap_or(buffer.len());
            let ends_in_buffer = plain < buffer.len();
            raw.extend(&buffer[..plain.min(most.saturating_sub(raw.len()))]);
            self.input.consume(plain);
            if ends_in_buffer && self.next()? == b'"' {
                return Ok(raw);
            } else if ends_in_buffer {
                let mut escape = [b'\\', self.next()?, 0, 0, 0, 0];
                let length = if escape[1] == b'u' { 6 } else { 2 };
                self.input.read_exact(&mut escape[2..length])?;
                if raw.len() < most {
                    raw.extend(&escape[..length]);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn small_value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            "(?s).{0,20}".prop_map(Value::from)
        ];
        leaf.prop_recursive(4, 40, 5, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
                prop::collection::btree_map("(?s).{0,5}", inner, 0..5).prop_map(|map| json!(map))
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_small_event_is_read_whole_however_it_arrives(value in small_value(), capacity in 3..40_usize) {
            let event = json!({ "field": value });
            for text in [event.to_string(), format!("\u{feff}{event:#}\r\n")] {
                prop_assert_eq!(&read(io::BufReader::with_capacity(capacity, text.as_bytes())).unwrap().json, &event);
            }
        }
    }

    #[test]
    fn no_field_hides_those_after_it() {
        let long = format!("\"{}\",", "\\u00e9".repeat(200_000)).repeat(9);
        for odd in [
            r#""\ud83d""#.to_owned(),
            "[".repeat(9999) + &"]".repeat(9999),
            format!("[{}0]", "0,".repeat(99_999)),
            format!("[{long}0]"),
        ] {
            let json = read(format!(r#"{{"input": {{"odd": {odd}, "command": "ls"}}, "session": "s"}}"#).as_bytes())
                .unwrap()
                .json;
            assert_eq!((&json["input"]["command"], &json["session"]), (&json!("ls"), &json!("s")));
            assert!(json.to_string().len() < BUDGET);
        }
    }
}
