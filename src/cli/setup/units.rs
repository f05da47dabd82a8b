//! Reads the times and sizes that options take.
//!
//! humantime and bytesize say what a unit is worth. The number in front of it is read as a float,
//! since those crates refuse some that people type, such as `.5h`, `0.001h` and `1e9`.

use bytesize::ByteSize;
use std::time::Duration;

const DURATION_ADVICE: &str = "write it like 90s, 15m, 12h or 30d";
const SIZE_ADVICE: &str = "write it like 500M or 20G";

/// Reads a time such as `90s` or `1.5h`. A bare number counts seconds.
pub fn seconds(typed: &str) -> Result<Duration, String> {
    parse_duration(typed, "s").ok_or(DURATION_ADVICE.into())
}

/// Reads a time such as `12h` or `2w`. A bare number counts days.
pub fn days(typed: &str) -> Result<Duration, String> {
    parse_duration(typed, "d").ok_or(DURATION_ADVICE.into())
}

/// Reads a size such as `500M` or `1.5GiB`. A bare number counts bytes.
pub fn bytes(typed: &str) -> Result<u64, String> {
    parse_size(typed).ok_or(SIZE_ADVICE.into())
}

/// A number that is not negative, and the letters after it.
struct Quantity {
    number: f64,
    /// In lower case, so that `5M` is five minutes and not humantime's five months.
    unit: String,
}

impl Quantity {
    fn parse(typed: &str) -> Option<Quantity> {
        let typed = typed.trim().to_ascii_lowercase();
        // A number may hold letters too, so it is the longest beginning that reads as one.
        for (index, last) in typed.char_indices().rev() {
            let (number, rest) = typed.split_at(index + last.len_utf8());
            let Ok(number) = number.parse::<f64>() else {
                continue;
            };
            let unit: String = rest.split_whitespace().collect();
            if number.is_nan() || number < 0.0 || !unit.chars().all(char::is_alphabetic) {
                return None;
            }
            return Some(Quantity { number, unit });
        }
        None
    }
}

fn parse_duration(typed: &str, default_unit: &str) -> Option<Duration> {
    let quantity = Quantity::parse(typed)?;
    let unit = match quantity.unit.as_str() {
        "" => default_unit,
        unit => unit,
    };
    let unit = humantime::parse_duration(&format!("1{unit}")).ok()?;
    Duration::try_from_secs_f64(quantity.number * unit.as_secs_f64()).ok()
}

fn parse_size(typed: &str) -> Option<u64> {
    let quantity = Quantity::parse(typed)?;
    // `Gi`, as Kubernetes writes it, counts in powers of 1024 like `GiB`.
    let prefix = quantity.unit.trim_end_matches(['i', 'b']);
    let is_binary = quantity.unit[prefix.len()..].starts_with('i') && !prefix.is_empty();
    let ending = if is_binary { "ib" } else { "b" };
    let unit: ByteSize = format!("1{prefix}{ending}").parse().ok()?;
    Some((quantity.number * unit.as_u64() as f64) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_time_has_its_value() {
        let milliseconds = [
            ("90s", 90_000),
            ("0.001s", 1),
            ("15m", 900_000),
            ("15M", 900_000),
            ("1.5h", 5_400_000),
            (" 1.5 H ", 5_400_000),
            (".5h", 1_800_000),
            ("0.001h", 3_600),
            ("30d", 2_592_000_000),
            ("2w", 1_209_600_000),
            ("+1e2s", 100_000),
            ("5.s", 5_000),
            ("250ms", 250),
            ("0", 0),
        ];
        for (typed, expected) in milliseconds {
            assert_eq!(
                seconds(typed),
                Ok(Duration::from_millis(expected)),
                "{typed}"
            );
            assert_eq!(days(typed), seconds(typed), "{typed}");
        }
    }

    #[test]
    fn a_bare_number_is_in_the_unit_of_its_option() {
        assert_eq!(seconds(" 1.5 "), Ok(Duration::from_millis(1_500)));
        assert_eq!(days("1.5"), Ok(Duration::from_hours(36)));
    }

    #[test]
    fn each_spelling_of_a_size_has_its_value() {
        let sizes = [
            ("4096", 4_096),
            ("1.9", 1),
            ("1e9", 1_000_000_000),
            ("12B", 12),
            ("2k", 2_000),
            ("2KiB", 2_048),
            ("500M", 500_000_000),
            ("500mb", 500_000_000),
            (" 500 MB ", 500_000_000),
            ("20G", 20_000_000_000),
            ("20Gi", 20 << 30),
            ("512mi", 512 << 20),
            ("1.5GiB", 3 << 29),
            (".5T", 500_000_000_000),
            ("1tib", 1 << 40),
            ("inf", u64::MAX),
        ];
        for (typed, expected) in sizes {
            assert_eq!(bytes(typed), Ok(expected), "{typed}");
        }
    }

    #[test]
    fn a_mistake_is_answered_with_examples() {
        for typed in [
            "", " ", "soon", "-1", "-1m", "nan", "5x", "5é", "1,5m", "1 2m", "2h30m",
        ] {
            assert_eq!(seconds(typed), Err(DURATION_ADVICE.into()), "{typed}");
            assert_eq!(bytes(typed), Err(SIZE_ADVICE.into()), "{typed}");
        }
        assert!(days("1e300").is_err());
    }
}
