//! Pages of a long list.

use prost::Message;
use termd_proto::Result;

use crate::model::limits;

/// Which part of a long list is wanted.
#[derive(Clone, Copy)]
pub struct Page {
    /// The position of the last item that the client has.
    pub after: i64,
    pub size: usize,
}

impl Page {
    /// Takes items, each with its position, until the page is full; with them comes the token of the next page.
    pub(super) fn fill<T: Message>(
        self,
        items: impl Iterator<Item = Result<(i64, T)>>,
    ) -> Result<(Vec<T>, Option<String>)> {
        let (mut page, mut bytes, mut last) = (Vec::new(), 0, self.after);
        for item in items {
            let (position, item) = item?;
            bytes += item.encoded_len();
            if !page.is_empty() && (page.len() >= self.size || bytes > limits::PAGE_BYTES) {
                return Ok((page, Some(last.to_string())));
            }
            last = position;
            page.push(item);
        }
        Ok((page, None))
    }
}
