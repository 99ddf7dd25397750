//! Compares the times that loggers print, which mostly lack a year and a zone.

const DAY: i64 = 24 * 60 * 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogTime {
    day_of_month: Option<i64>,
    second_of_day: i64,
}

impl LogTime {
    /// Reads `05-11 08:02:01`, `2026-05-11T08:02:01.5Z`, `0511 08:02:01` and the like.
    pub fn parse(text: &str) -> Option<Self> {
        let number = |digits: &[u8]| str::from_utf8(digits).ok()?.parse::<u8>().ok().map(i64::from);
        let bytes = text.as_bytes();
        let start = memchr::memchr(b':', bytes)?.checked_sub(2)?;
        let [h1, h2, b':', m1, m2, b':', s1, s2, rest @ ..] = &bytes[start..] else { return None };
        // absl prints seconds since 1970 in the place of the seconds.
        if rest.first().is_some_and(u8::is_ascii_digit) {
            return None;
        }
        let second_of_day = number(&[*h1, *h2])? * 3600 + number(&[*m1, *m2])? * 60 + number(&[*s1, *s2])?;
        let day_of_month = match &bytes[..start] {
            [.., b'/', _, _, _, _, _] => None,
            [.., d1, d2, _] => number(&[*d1, *d2]),
            _ => None,
        };
        Some(Self { day_of_month, second_of_day })
    }

    /// Negative if `earlier` is later. Dates count only as far as to tell the next day from any other.
    pub fn seconds_since(self, earlier: Self) -> i64 {
        let seconds = self.second_of_day - earlier.second_of_day;
        match self.day_of_month.zip(earlier.day_of_month) {
            Some((1, 28..)) => seconds + DAY,
            Some((day, earlier_day)) => seconds + (day - earlier_day) * DAY,
            None => (seconds + DAY / 2).rem_euclid(DAY) - DAY / 2,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::LogTime;

    #[test]
    fn compares_across_formats_and_midnight() {
        let between = |earlier, later| LogTime::parse(later).unwrap().seconds_since(LogTime::parse(earlier).unwrap());
        assert_eq!(between("05-11 08:02:01", "2026-05-11T08:03:00.5Z"), 59);
        assert_eq!(between("0531 23:59:58.1", "06-01 00:00:03"), 5);
        assert_eq!(between("05-11 08:00:00", "05-13 08:00:00"), 2 * 86_400);
        assert_eq!(between("03/05/2026-23:59:59", "03/06/2026-00:00:01"), 2);
        assert_eq!(LogTime::parse("0000 00:00:1761234567.5"), None);
    }
}
