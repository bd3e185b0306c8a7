//! Finding the detach key among what is typed.

use termd_ui::keys;

/// Says whether `input` has the prefix key and then `d`, and leaves in it only what is for the program.
/// A prefix at the very end waits in `pending_prefix` for the next call.
pub(super) fn take_detach(input: &mut Vec<u8>, pending_prefix: &mut Vec<u8>) -> bool {
    let typed = std::mem::take(input);
    let mut rest = &typed[..];
    while !rest.is_empty() {
        let key = rest.split_off(..keys::length(rest)).unwrap_or_default();
        let meaning = keys::meaning(key);
        match (pending_prefix.is_empty(), meaning == keys::PREFIX.as_bytes()) {
            (true, true) => pending_prefix.extend(key),
            (false, false) if meaning == b"d" => return true,
            // Letting go of Ctrl-] is reported too, where the program has asked for that.
            (false, false) if meaning.is_empty() => {}
            // Pressed twice, it is sent once.
            (false, true) => input.append(pending_prefix),
            (_, false) => input.extend(pending_prefix.drain(..).chain(key.iter().copied())),
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::take_detach;

    #[test]
    fn only_the_prefix_and_d_detach_however_the_reads_fall() {
        let run = |reads: &[&[u8]]| {
            let (mut pending_prefix, mut sent) = (Vec::new(), Vec::new());
            let detached = reads.iter().any(|read| {
                let mut keys = read.to_vec();
                let detach = take_detach(&mut keys, &mut pending_prefix);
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
