//! The time stamps of envelopes. How one is written tells which tool wrote it.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    /// Taken to be UTC.
    Absent,
    Z,
    /// `+01:00`
    Offset,
    /// `+0100`, which RFC 3339 does not allow.
    Compact,
}

pub struct Stamp {
    pub time: Timestamp,
    pub fraction_digits: usize,
    pub zone: Zone,
}

/// Reads `2025-01-02T03:04:05` with any fraction and zone, and returns what follows it.
// Every line of a container's log has a stamp, and jiff's parser must be given exactly one.
pub fn parse(text: &[u8]) -> Option<(Stamp, &[u8])> {
    let (head, mut rest) = text.split_first_chunk::<19>()?;
    if [head[4], head[7], head[10], head[13], head[16]] != *b"--T::" {
        return None;
    }
    let two = |at: usize| number(&head[at..at + 2]).map(|value| value as i8);
    let mut fraction = &rest[..0];
    if let [b'.' | b',', after @ ..] = rest {
        (fraction, rest) = after.split_at(after.iter().take(9).take_while(|byte| byte.is_ascii_digit()).count());
    }
    let nanoseconds = number(fraction)? * 10_i32.pow(9 - fraction.len() as u32);
    let year = number(&head[..4])? as i16;
    let civil = DateTime::new(year, two(5)?, two(8)?, two(11)?, two(14)?, two(17)?, nanoseconds).ok()?;
    let (zone, offset, rest) = zone(rest).unwrap_or((Zone::Absent, Offset::UTC, rest));
    let time = offset.to_timestamp(civil).ok()?;
    Some((Stamp { time, fraction_digits: fraction.len(), zone }, rest))
}

fn zone(text: &[u8]) -> Option<(Zone, Offset, &[u8])> {
    let (zone, hours, minutes, rest) = match text {
        [b'Z', rest @ ..] => return Some((Zone::Z, Offset::UTC, rest)),
        [b'+' | b'-', a, b, b':', c, d, rest @ ..] => (Zone::Offset, [*a, *b], [*c, *d], rest),
        [b'+' | b'-', a, b, c, d, rest @ ..] => (Zone::Compact, [*a, *b], [*c, *d], rest),
        _ => return None,
    };
    let seconds = number(&hours)? * 3600 + number(&minutes)? * 60;
    let offset = Offset::from_seconds(if text[0] == b'-' { -seconds } else { seconds }).ok()?;
    Some((zone, offset, rest))
}

fn number(digits: &[u8]) -> Option<i32> {
    digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + i32::from(digit - b'0')))
}
