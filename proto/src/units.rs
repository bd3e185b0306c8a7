//! Durations and byte counts as people write them, in flags and in the configuration alike.

use std::time::Duration;

use crate::v1::RestartPolicy;

/// Longer than anyone means, and short enough that no sum of times overflows.
pub const MAX_DURATION: Duration = Duration::from_secs(100 * 365 * 86_400);

/// Reads `500ms`, `5s`, `1h30m` or `7 days`; a bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let seconds = sum(text, |unit| match unit {
        "ms" => Some(0.001),
        "" | "s" | "sec" | "secs" | "second" | "seconds" => Some(1.0),
        "m" | "min" | "mins" | "minute" | "minutes" => Some(60.0),
        "h" | "hour" | "hours" => Some(3600.0),
        "d" | "day" | "days" => Some(86_400.0),
        "w" | "week" | "weeks" => Some(604_800.0),
        _ => None,
    });
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .filter(|duration| *duration <= MAX_DURATION)
        .ok_or_else(|| format!("{text:?} is not a duration such as 500ms, 5s, 2m or 1h30m"))
}

/// Reads `512KiB`, `16 MiB` or `1GB`; a bare number is bytes.
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    let bytes = sum(text, |unit| match unit {
        "" | "b" => Some(1.0),
        "kb" => Some(1e3),
        "mb" => Some(1e6),
        "gb" => Some(1e9),
        "k" | "kib" => Some(1024.0),
        "m" | "mib" => Some(1_048_576.0),
        "g" | "gib" => Some(1_073_741_824.0),
        _ => None,
    });
    bytes.map(|bytes| bytes as u64).ok_or_else(|| format!("{text:?} is not a size such as 512KiB or 16MiB"))
}

fn sum(text: &str, scale: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    let (mut rest, mut total) = (text.as_str(), None);
    while !rest.is_empty() {
        let after_number = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number: f64 = rest[..rest.len() - after_number.len()].parse().ok()?;
        let unit = after_number.trim_start();
        let after_unit = unit.trim_start_matches(|c: char| c.is_ascii_alphabetic());
        let unit = &unit[..unit.len() - after_unit.len()];
        // In `1h30` or `1 500` the bare number could mean anything.
        if unit.is_empty() && (total.is_some() || !after_unit.is_empty()) {
            return None;
        }
        total = Some(total.unwrap_or(0.0) + number * scale(unit)?);
        rest = after_unit.trim_start();
    }
    total
}

pub fn parse_restart_policy(text: &str) -> Result<RestartPolicy, String> {
    match text {
        "no" | "never" => Ok(RestartPolicy::Unspecified),
        "on-failure" | "on_failure" => Ok(RestartPolicy::OnFailure),
        "always" => Ok(RestartPolicy::Always),
        _ => Err("a restart policy is on-failure or always".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_documented() {
        for (text, ms) in [("500ms", 500), ("5", 5000), ("1.5s", 1500), ("1h30m", 5_400_000), ("1 Day", 86_400_000)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(ms)), "{text}");
        }
        for text in ["", "-1s", "1h30", "1 500", "5x", "1e99", "99999999999999d", "nan", "1,5s"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_read_in_both_systems() {
        assert_eq!(parse_bytes("16 MiB"), Ok(16 << 20));
        assert_eq!(parse_bytes("1GB"), Ok(1_000_000_000));
        assert!(parse_bytes("lots").is_err());
    }
}
