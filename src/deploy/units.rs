//! Sizes of memory and disk.

use std::{
    iter::Sum,
    ops::{Add, Div, Mul, Sub},
};

const KIB: f64 = 1024.0;

/// A size. It may be fractional or negative, as estimates and shortfalls are.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Bytes(pub f64);

impl Bytes {
    pub const MIB: Self = Self(KIB * KIB);
    pub const GIB: Self = Self(KIB * KIB * KIB);

    /// Reads `108.00 MiB`, `16g`, `16GB`, `24Gi`, `1,024 bytes` or a bare number. `GB` is read as
    /// GiB, which is what Docker, Slurm and vLLM's logs mean by it.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let prefix = unit.trim().trim_end_matches("ytes").trim_end_matches('b').trim_end_matches('i');
        let (power, _) = (0..).zip(["", "k", "m", "g", "t", "p"]).find(|&(_, known)| known == prefix)?;
        // A comma that does not group thousands may be a decimal mark.
        let whole = number.trim().split('.').next()?;
        whole.split(',').skip(1).all(|group| group.len() == 3).then_some(())?;
        Some(Self(number.trim().replace(',', "").parse::<f64>().ok()? * KIB.powi(power)))
    }

    pub fn mib(self) -> f64 {
        self / Self::MIB
    }

    pub fn gib(self) -> f64 {
        self / Self::GIB
    }

    pub fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    pub fn abs(self) -> Self {
        Self(self.0.abs())
    }
}

impl Add for Bytes {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Bytes {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Mul<f64> for Bytes {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0 * factor)
    }
}

impl Div<f64> for Bytes {
    type Output = Self;

    fn div(self, divisor: f64) -> Self {
        Self(self.0 / divisor)
    }
}

impl Div for Bytes {
    type Output = f64;

    fn div(self, other: Self) -> f64 {
        self.0 / other.0
    }
}

impl Sum for Bytes {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_sizes_as_programs_write_them() {
        for text in ["2g", "2GB", "2Gi", "2.00 GiB", "2,048 MiB", "2048m", "2147483648", "2147483648 bytes"] {
            assert_eq!(Bytes::parse(text), Some(Bytes::GIB * 2.0), "{text}");
        }
        assert_eq!(Bytes::parse("-0.5 GiB"), Some(Bytes::MIB * -512.0));
        for text in ["", "GiB", "nan", "2 cores", "2,5 GiB", "1e5"] {
            assert_eq!(Bytes::parse(text), None, "{text}");
        }
    }
}
