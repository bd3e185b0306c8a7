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
        [b'h', event @ ..] => termd_agents::check_hook_input(event),
        [b'a', text @ ..] => termd_agents::check_profile(&String::from_utf8_lossy(text)),
        [b'r', lines @ ..] => {
            let formats = termd_agents::all().iter().filter_map(|profile| profile.control.transcript.as_ref());
            formats.for_each(|format| drop(format.ending_in(lines)));
        }
        [b's', message @ ..] => termd_daemon::invariants::any_server_message(folder().path(), message),
        [b'g', files @ ..] => {
            if let Ok(files) = files.splitn(3, |&byte| byte == 0xfe).collect::<Vec<_>>().try_into() {
                termd_daemon::invariants::any_git_files(folder().path(), files);
            }
        }
        [b'j', text @ ..] => termd_setup::any_agent_settings(&String::from_utf8_lossy(text)),
        [b't', text @ ..] => termd_ctl::invariants::any_text(text),
        [b'p', words @ ..] => any_process(words),
        [b'l', from, files @ ..] => {
            // Each file is the offset that names it, and its content.
            let files = files.split(|&byte| byte == 0xfe).filter_map(<[u8]>::split_first);
            let files: Vec<_> =
                files.take(8).map(|(&start, bytes)| (i64::from(start as i8) as u64, bytes.to_vec())).collect();
            termd_output::invariants::damaged_log(folder().path(), &files, (*from).into());
        }
        [b'o', read_size, output @ ..] => termd_output::invariants::any_output(output, usize::from(read_size % 8) + 1),
        _ => {}
    }
}

fn folder() -> tempfile::TempDir {
    tempfile::tempdir().unwrap()
}

/// An agent's command line or environment, whose words are separated by NULs.
fn any_process(bytes: &[u8]) {
    let words = bytes.split(|&byte| byte == 0);
    termd_agents::Marks::of(termd_agents::all(), words.clone());
    termd_agents::wrapper::unwrap(&words.map(|word| String::from_utf8_lossy(word).into()).collect::<Vec<_>>());
}

fn encodes_again<M: Message + PartialEq + Debug>(frames: &[u8]) {
    let mut frames = frames.to_vec();
    while let Ok(Some(message)) = M::take(&mut frames) {
        assert_eq!(M::take(&mut message.encode()), Ok(Some(message)));
    }
}
