//! Numbers as people read them.

use std::time::Duration;

/// Three significant digits, with thousands separated: `0.512`, `48.1`, `1,230,000`.
pub fn number(value: f64) -> String {
    let value = significant(value, 3);
    if value.abs() < 1000.0 {
        return value.to_string();
    }
    format!("{}{}", if value < 0.0 { "-" } else { "" }, count(value.abs() as u64))
}

/// Every digit, with thousands separated.
pub fn count(value: u64) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", count(value / 1000), value % 1000),
    }
}

/// Rounds to a number of significant digits.
pub fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// A time in the unit that suits it.
pub fn seconds(value: f64) -> String {
    let value = significant(value, 3);
    if 0.0 < value && value < 1e-9 {
        return "under 1 ns".into();
    }
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")];
    let (size, unit) = units.into_iter().find(|(size, _)| value >= *size).unwrap_or(units[0]);
    format!("{} {unit}", number(value / size))
}

/// A size in the binary unit that suits it.
pub fn bytes(value: f64) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB"), (1, "B")];
    let fitting = units.into_iter().find(|(size, _)| value >= f64::from(*size));
    let (size, unit) = fitting.unwrap_or(units[3]);
    format!("{} {unit}", number(value / f64::from(size)))
}

/// A count and its noun, such as `1 worker` or `2 workers`.
pub fn several(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A time as it can be written in a flag: one whole number and its unit.
pub(crate) fn exact(time: Duration) -> String {
    let nanos = time.as_nanos();
    let units = [(1_000_000_000, "s"), (1_000_000, "ms"), (1000, "us")];
    let whole = units.into_iter().find(|(size, _)| nanos.is_multiple_of(*size));
    let (size, unit) = whole.unwrap_or((1, "ns"));
    format!("{}{unit}", nanos / size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_three_digits_and_a_fitting_unit() {
        assert_eq!(
            [0.0, 0.51234, 999.7, 1_234_567.0].map(number),
            ["0", "0.512", "1,000", "1,230,000"]
        );
        assert_eq!(
            [0.0, 0.0009999, 2.5e-7, 470.0].map(seconds),
            ["0 s", "1 ms", "250 ns", "470 s"]
        );
        assert_eq!([64.0, 65536.0].map(bytes), ["64 B", "64 KiB"]);
        assert_eq!(exact(Duration::from_micros(1500)), "1500us");
    }

    #[test]
    fn a_time_below_the_smallest_unit_reads_as_under_it() {
        assert_eq!([7.48e-10, 1e-300].map(seconds), ["under 1 ns"; 2]);
        assert_eq!([9.999e-10, 1e-9].map(seconds), ["1 ns"; 2]);
    }
}
