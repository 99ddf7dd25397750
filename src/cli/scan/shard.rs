//! `--shard K/N`: splits a scan between machines by a hash of each path.

use serde::{Deserialize, Serialize};

/// Shard `number` of `of`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Shard {
    pub number: u32,
    pub of: u32,
}

impl Shard {
    pub fn contains(self, name: &str) -> bool {
        stable_hash(name) % u64::from(self.of) + 1 == u64::from(self.number)
    }
}

/// FNV-1a, with the high bits folded into the weak low ones. It must be the same on every machine and release.
pub fn stable_hash(text: &str) -> u64 {
    let hash =
        text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    hash ^ (hash >> 29) ^ (hash >> 43)
}

impl TryFrom<String> for Shard {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let numbers = text.split_once('/').and_then(|(number, of)| Some((number.parse().ok()?, of.parse().ok()?)));
        match numbers {
            Some((number, of)) if (1..=of).contains(&number) => Ok(Self { number, of }),
            _ => Err("expected K/N with K from 1 to N, such as 3/8; add 1 to an index that starts at 0"),
        }
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        format!("{}/{}", shard.number, shard.of)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_are_even_and_never_change() {
        assert_eq!(stable_hash("team-a/vllm.log"), 0xd879_deea_2953_287e);
        for of in [2, 7, 16] {
            for number in 1..=of {
                let taken =
                    (0..1000 * of).filter(|job| Shard { number, of }.contains(&format!("slurm-{job}.log"))).count();
                assert!((850..1150).contains(&taken), "{number}/{of} took {taken}");
            }
        }
    }
}
