//! What holds for anything that a user types or saves. The property test and the fuzzer both check it.

use termd_proto::units;
use termd_ui::keys;

use crate::moments;

pub fn any_text(bytes: &[u8]) {
    assert!(bytes.is_empty() || (1..=bytes.len()).contains(&keys::length(bytes)));
    keys::meaning(bytes);
    let Ok(text) = str::from_utf8(bytes) else { return };
    let _ = (units::parse_duration(text), units::parse_bytes(text), moments::parse(text).map(moments::message));
    termd_setup::check_round_trip(text);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_time_size_key_or_file_of_settings_breaks_them(
            word in r"[0-9]{1,20}([-:TZ. hdGiB+]{1,2}[0-9]{0,4}){0,5}|\x1b\[[0-9;:]{0,12}[u~A]",
            settings in r#"\x{feff}?\{(\r?\n)?("(a|terminal\.integrated\.(profiles|defaultProfile|automationProfile)\.(linux|osx))": ?(null|1e3|"sh"|\[\]|\{("sh": ?(7|\{"args": 1\})|"path": "sh")?\}),( // c\r?\n)?){0,3}\}"#,
        ) {
            [word, settings].iter().for_each(|text| super::any_text(text.as_bytes()));
        }
    }
}
