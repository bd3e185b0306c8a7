//! `cargo fuzz run --fuzz-dir tests/fuzz --sanitizer none parsers` fuzzes every parser; an input's first byte says which.
//! Built without the fuzzer, it replays the files that it is given.
#![cfg_attr(fuzzing, no_main)]

use std::fmt::Debug;

use termd_keeper::protocol::{Echoed, Message, Order, Report};

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

#[cfg(not(fuzzing))]
fn main() {
    for file in std::env::args_os().skip(1) {
        check(&std::fs::read(file).unwrap());
    }
}

fn check(input: &[u8]) {
    match input {
        [b'k', frames @ ..] => {
            encodes_again::<Order>(frames);
            encodes_again::<Report>(frames);
            encodes_again::<Echoed>(frames);
        }
        [b'h', event @ ..] => termd_ctl::check_hook_input(event),
        [b't', text @ ..] => termd_ctl::invariants::any_text(text),
        [b'p', words @ ..] => termd_daemon::invariants::any_process(words),
        [b'l', from, files @ ..] => {
            // Each file is the offset that names it, and its content.
            let files = files.split(|&byte| byte == 0xfe).filter_map(<[u8]>::split_first);
            let files: Vec<_> =
                files.take(8).map(|(&start, bytes)| (i64::from(start as i8) as u64, bytes.to_vec())).collect();
            termd_daemon::invariants::damaged_log(tempfile::tempdir().unwrap().path(), &files, (*from).into());
        }
        [b'o', read_size, output @ ..] => termd_daemon::invariants::any_output(output, usize::from(read_size % 8) + 1),
        _ => {}
    }
}

fn encodes_again<M: Message + PartialEq + Debug>(frames: &[u8]) {
    let mut frames = frames.to_vec();
    while let Ok(Some(message)) = M::take(&mut frames) {
        assert_eq!(M::take(&mut message.encode()), Ok(Some(message)));
    }
}
