//! Pages of a long list.

use termd_proto::Result;

use super::limits;

/// Something that takes room in a reply.
pub trait Weight {
    /// At least as many bytes as it takes there.
    fn weight(&self) -> usize;
}

/// Which part of a long list is wanted.
#[derive(Clone, Copy)]
pub struct Page {
    /// The position of the last item that the client has.
    pub after: i64,
    pub size: usize,
}

pub struct Paged<T> {
    pub items: Vec<T>,
    /// The `after` of the next page, if there is one.
    pub next: Option<i64>,
}

impl Page {
    /// Takes items, each with its position, until the page is full.
    pub fn fill<T: Weight>(self, items: impl Iterator<Item = Result<(i64, T)>>) -> Result<Paged<T>> {
        let (mut page, mut bytes, mut last) = (Vec::new(), 0, self.after);
        for item in items {
            let (position, item) = item?;
            bytes += item.weight();
            if !page.is_empty() && (page.len() >= self.size || bytes > limits::PAGE_BYTES) {
                return Ok(Paged { items: page, next: Some(last) });
            }
            last = position;
            page.push(item);
        }
        Ok(Paged { items: page, next: None })
    }
}

/// Of items that come latest first, those that fit one page, oldest first.
pub fn latest<T: Weight>(items: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut page = Page { after: 0, size: usize::MAX }.fill(items.map(|item| Ok((0, item?))))?.items;
    page.reverse();
    Ok(page)
}
