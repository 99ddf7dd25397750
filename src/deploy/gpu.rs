//! What a GPU's name says about it.

use serde::Serialize;

const TABLE: &str = include_str!("../../rules/tables/gpus.txt");
/// The share of its nominal gigabytes that a card or a slice of one reports as GiB, at least.
const USABLE: f64 = 0.95;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gpu {
    pub name: &'static str,
    /// About what PyTorch reports. Unknown if the card comes in several sizes and the name has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_gib: Option<f64>,
    /// CUDA's compute capability, which AMD's cards lack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capability: Option<f64>,
    pub bf16: bool,
    pub fp8: bool,
    pub fp4: bool,
}

/// Finds a card by the name that a driver, a cloud or a person gives it.
pub fn gpu(name: &str) -> Option<Gpu> {
    let name = super::machine(name).map_or(name, |machine| machine.card);
    // `nvidia-smi -L` ends each line with an id, whose hex digits can look like anything.
    let given = words(name.split("(UUID").next()?);
    let rows = TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let columns: Vec<_> = line.split('|').map(str::trim).collect();
        let mut wanted = words(columns[0]);
        // People leave the brand out of `RTX 4090`, but `TITAN RTX` needs it.
        if columns[0].contains(|c: char| c.is_ascii_digit()) {
            wanted.retain(|word| word != "RTX" && word != "GTX");
        }
        wanted.iter().all(|word| given.contains(word)).then_some((wanted, columns))
    });
    let (wanted, columns) = rows.max_by_key(|(wanted, _)| wanted.len())?;
    let [name, sizes, architecture] = *columns else { return None };
    let capability = architecture.parse::<f64>().ok();
    let has = |from, dtype| capability.map_or(architecture.contains(dtype), |cc| cc >= from);
    let others: Vec<_> = given.iter().filter(|word| !wanted.contains(word)).map(String::as_str).collect();
    Some(Gpu {
        name,
        memory_gib: memory(&others, sizes),
        capability,
        bf16: has(8.0, "bf16"),
        fp8: has(8.9, "fp8"),
        fp4: has(10.0, "fp4"),
    })
}

/// Upper-case words, with the brand apart from the number (`RTX4090`) and a size joined to its unit (`80 GB`).
fn words(name: &str) -> Vec<String> {
    let name = name.to_ascii_uppercase().replace("RTX", " RTX ").replace("GTX", " GTX ").replace("0TI", "0 TI");
    let mut words: Vec<String> = Vec::new();
    for word in name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        match words.last_mut() {
            Some(number) if word == "GB" => number.push_str(word),
            _ => words.push(word.to_owned()),
        }
    }
    words
}

/// Whether a word leaves the card's memory as it is: a maker, a form factor, or a count such as `8x`.
fn is_neutral(word: &str) -> bool {
    const NEUTRAL: &str = "NVIDIA TESLA MEGA GEFORCE QUADRO RTX GTX AMD INSTINCT RADEON GPU GPUS PCIE OAM AC SFF D TI SUPER \
                           ADA BLACKWELL GENERATION SERVER WORKSTATION EDITION MAX Q";
    let count = word.trim_matches('X');
    NEUTRAL.split_whitespace().any(|neutral| neutral == word)
        || ["SXM", "HBM", "NVL"].iter().any(|start| word.starts_with(start))
        || (count.len() <= 2 && count.bytes().all(|byte| byte.is_ascii_digit()))
}

/// `sizes` holds `nominal=usable` for each variant. The last size in a name counts, as that of a
/// MIG slice follows the card's. Any other word, such as `Laptop`, may name a variant with less.
fn memory(words: &[&str], sizes: &str) -> Option<f64> {
    let sizes: Vec<_> = sizes.split(' ').filter_map(|size| size.split_once('=')).collect();
    let stated = words.iter().rev().find_map(|word| {
        let number = word.strip_suffix("GB").or_else(|| word.strip_suffix('G'))?;
        Some((number, number.parse::<f64>().ok()?))
    });
    if let Some((number, nominal)) = stated {
        let listed = sizes.iter().find(|size| size.0 == number);
        return listed.map_or(Some(nominal * USABLE), |(_, usable)| usable.parse().ok());
    }
    let (_, usable) = sizes.first()?;
    let is_sure = words.iter().all(|word| is_neutral(word)) && sizes.iter().all(|size| size.1 == *usable);
    usable.parse().ok().filter(|_| is_sure)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_from_drivers_and_clouds() {
        for (given, name, memory, capability) in [
            ("NVIDIA GeForce RTX 3090", "RTX 3090", Some(23.6), 8.6),
            ("rtx4090", "RTX 4090", Some(23.5), 8.9),
            ("NVIDIA GeForce RTX 4090 Laptop GPU", "RTX 4090", None, 8.9),
            ("A100-SXM4-80GB", "A100", Some(79.2), 8.0),
            ("NVIDIA A100-SXM4-80GB MIG 1g.10gb", "A100", Some(9.5), 8.0),
            ("a100", "A100", None, 8.0),
            ("nvidia-l4", "L4", Some(22.0), 8.9),
            ("NVIDIA L40S", "L40S", Some(44.4), 8.9),
            ("NVIDIA_TESLA_T4", "T4", Some(14.6), 7.5),
            ("NVIDIA H100 NVL", "H100 NVL", Some(93.1), 9.0),
            ("NVIDIA RTX 6000 Ada Generation", "RTX 6000 Ada", Some(47.4), 8.9),
            ("NVIDIA RTX PRO 6000 Blackwell Server Edition", "RTX PRO 6000", Some(95.0), 12.0),
            ("NVIDIA GB200", "GB200", Some(184.0), 10.0),
            ("NVIDIA GB10", "GB10", Some(121.6), 12.1),
            ("NVIDIA B200", "B200", Some(178.4), 10.0),
            ("NVIDIA H800 NVL", "H800 NVL", Some(93.1), 9.0),
            ("NVIDIA GH200 120GB", "GH200", Some(94.5), 9.0),
            ("8x A100 80 GB", "A100", Some(79.2), 8.0),
            ("GPU 0: NVIDIA L4 (UUID: GPU-0a1b2c3d-4090-a100-0000-000000000000)", "L4", Some(22.0), 8.9),
            ("NVIDIA GeForce RTX 5090 D v2", "RTX 5090 D V2", Some(23.4), 12.0),
            ("NVIDIA RTX 5000 Ada Generation Embedded GPU", "RTX 5000 Ada", None, 8.9),
            ("NVIDIA A10-4Q", "A10", None, 8.6),
            ("NVIDIA TITAN RTX", "TITAN RTX", Some(23.6), 7.5),
            ("a2-highgpu-1g", "A100", Some(39.4), 8.0),
        ] {
            let card = gpu(given).unwrap();
            assert_eq!((card.name, card.memory_gib, card.capability), (name, memory, Some(capability)));
        }
        assert_eq!(gpu("Apple M3"), None);
        assert_eq!(gpu("NVIDIA TITAN Xp"), None);
        assert_eq!(gpu(""), None);
    }

    #[test]
    fn dtypes_follow_the_generation() {
        let dtypes = |name| gpu(name).map(|card| (card.bf16, card.fp8, card.fp4)).unwrap();
        assert_eq!(dtypes("Tesla V100-SXM2-32GB"), (false, false, false));
        assert_eq!(dtypes("A10G"), (true, false, false));
        assert_eq!(dtypes("AMD Instinct MI300X"), (true, true, false));
        assert_eq!(dtypes("B200"), (true, true, true));
    }

    #[test]
    fn every_row_finds_itself() {
        for line in TABLE.lines().filter(|line| !line.starts_with('#')) {
            let name = line.split('|').next().unwrap().trim();
            assert_eq!(gpu(name).map(|card| card.name), Some(name));
        }
    }
}
