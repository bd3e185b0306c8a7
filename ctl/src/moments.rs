//! Times as people type them, in their own time zone.

use jiff::civil::{DateTime, Time};
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use termd_proto::units::parse_duration;

/// A duration ago, RFC 3339, a local date with or without a time, or a time of day.
pub fn parse(text: &str) -> Result<Timestamp, String> {
    parse_at(text.trim(), &ZonedDateTime::now()).ok_or(
        "give a duration such as 10m, or a time such as 14:02, \"2026-03-01 14:02\" or 2026-03-01T14:02:00Z".into(),
    )
}

fn parse_at(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    if let Ok(ago) = parse_duration(text) {
        return now.timestamp().checked_sub(ago).ok();
    } else if let Ok(exact) = text.parse() {
        return Some(exact);
    }
    let local = text.parse::<DateTime>().ok().or_else(|| {
        // The last time that the clock showed this, which may be yesterday.
        let time: Time = if text.find(':')? == 1 { format!("0{text}") } else { text.into() }.parse().ok()?;
        now.date().to_datetime(time).checked_sub(i64::from(time > now.time()).days()).ok()
    })?;
    Some(local.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp())
}

pub fn message(time: Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_say_a_time_means_the_local_one() {
        let now =
            "2026-03-01T12:00:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(jiff::tz::offset(2).to_time_zone());
        let cases = [
            ("90m", "03-01T10:30"),
            ("9:05", "03-01T07:05"),
            ("14:02", "02-28T12:02"),
            ("2026-02-03", "02-02T22:00"),
            ("2026-02-03 14:02", "02-03T12:02"),
            ("2026-02-03T14:02:00-05:00", "02-03T19:02"),
        ];
        for (text, utc) in cases {
            assert_eq!(parse_at(text, &now).unwrap().to_string(), format!("2026-{utc}:00Z"));
        }
        assert_eq!(["25:00", "", "yesterday", "2026-02-30", "é:"].map(|text| parse_at(text, &now)), [None; 5]);
    }
}
