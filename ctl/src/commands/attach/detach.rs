//! Finding the detach key among what is typed.

use crate::tty;

/// Takes the prefix key's business out of `keys`, and says whether it was "detach". A prefix at the very end waits in `held`.
pub(super) fn take_detach(keys: &mut Vec<u8>, held: &mut Vec<u8>) -> bool {
    let typed = std::mem::take(keys);
    let mut rest = &typed[..];
    while let Some(&key) = rest.first() {
        let prefix = tty::prefix_at(rest);
        let (this, after) = rest.split_at(prefix.unwrap_or(1));
        match (held.is_empty(), prefix.is_some()) {
            (true, true) => held.extend(this),
            (false, false) if key == b'd' => return true,
            // Pressed twice, it is sent once.
            (false, true) => keys.append(held),
            (_, false) => keys.extend(held.drain(..).chain([key])),
        }
        rest = after;
    }
    false
}

#[cfg(test)]
mod tests {
    use super::take_detach;

    #[test]
    fn only_the_prefix_and_d_detach_however_the_reads_fall() {
        let run = |reads: &[&[u8]]| {
            let (mut held, mut sent) = (Vec::new(), Vec::new());
            let detached = reads.iter().any(|read| {
                let mut keys = read.to_vec();
                let detach = take_detach(&mut keys, &mut held);
                sent.extend(keys);
                detach
            });
            (sent, detached)
        };
        assert_eq!(run(&[b"ab\x1d", b"d"]), (b"ab".to_vec(), true));
        assert_eq!(run(&[b"\x1b[27;5;93~d"]), (Vec::new(), true));
        assert_eq!(run(&[b"\x1d\x1dd\x1dx"]), (b"\x1dd\x1dx".to_vec(), false));
    }
}
