//! The framing of [`protocol`](crate::protocol).
//!
//! A frame is a kind (`u32`), a length (`u32`) and that many bytes of fields. A field is a `u64`, or a `u64`
//! length and bytes, or a `u64` count and fields. All numbers are little-endian. A reader skips frames of
//! unknown kinds and ignores fields past those that it knows.

/// Above what the kernel lets arguments and environment add up to.
const MAX_FRAME: usize = 16 << 20;
const HEADER: usize = 8;

/// The bytes are no frame of this protocol.
#[derive(Debug, PartialEq)]
pub struct Malformed;

/// Something that travels in frames.
pub trait Message: Sized {
    fn encode(&self) -> Vec<u8>;

    /// Reads the fields of one frame; `None` if its kind is unknown.
    fn parse(kind: u32, fields: Fields<'_>) -> Result<Option<Self>, Malformed>;

    /// Takes the next whole message off the front of `buffer`.
    fn take(buffer: &mut Vec<u8>) -> Result<Option<Self>, Malformed> {
        while let Some(&[a, b, c, d, e, f, g, h]) = buffer.first_chunk::<HEADER>() {
            let length = u32::from_le_bytes([e, f, g, h]) as usize;
            if length > MAX_FRAME {
                return Err(Malformed);
            }
            let Some(fields) = buffer.get(HEADER..HEADER + length) else { break };
            let message = Self::parse(u32::from_le_bytes([a, b, c, d]), Fields(fields))?;
            buffer.drain(..HEADER + length);
            if message.is_some() {
                return Ok(message);
            }
        }
        Ok(None)
    }
}

pub(crate) struct Frame(Vec<u8>);

impl Frame {
    pub fn new(kind: u32) -> Self {
        let mut bytes = Vec::with_capacity(128);
        bytes.extend(u64::from(kind).to_le_bytes());
        Self(bytes)
    }

    pub fn numbers<const N: usize>(mut self, numbers: [u64; N]) -> Self {
        self.0.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
        self
    }

    pub fn bytes(self, bytes: &[u8]) -> Self {
        let mut frame = self.numbers([bytes.len() as u64]);
        frame.0.extend_from_slice(bytes);
        frame
    }

    pub fn list(self, items: &[Vec<u8>]) -> Self {
        items.iter().fold(self.numbers([items.len() as u64]), |frame, item| frame.bytes(item))
    }

    pub fn finish(mut self) -> Vec<u8> {
        let length = (self.0.len() - HEADER) as u32;
        self.0[4..HEADER].copy_from_slice(&length.to_le_bytes());
        self.0
    }
}

/// The unread fields of a frame.
pub struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    pub(crate) fn number(&mut self) -> Result<u64, Malformed> {
        let (number, rest) = self.0.split_first_chunk().ok_or(Malformed)?;
        self.0 = rest;
        Ok(u64::from_le_bytes(*number))
    }

    /// A field that a later version added. It is 0 in the frames of earlier ones.
    pub(crate) fn added_number(&mut self) -> u64 {
        self.number().unwrap_or(0)
    }

    pub(crate) fn bytes(&mut self) -> Result<Vec<u8>, Malformed> {
        let length = usize::try_from(self.number()?).map_err(|_| Malformed)?;
        Ok(self.0.split_off(..length).ok_or(Malformed)?.to_vec())
    }

    pub(crate) fn list(&mut self) -> Result<Vec<Vec<u8>>, Malformed> {
        (0..self.number()?).map(|_| self.bytes()).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
