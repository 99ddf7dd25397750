//! The GPUs of cloud machine types.

const TABLE: &str = include_str!("../../rules/tables/machines.txt");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    /// A name that [`super::gpu`] knows, with its size.
    pub card: &'static str,
    pub gpu_count: Option<u64>,
}

/// Finds a machine type, such as `g5.12xlarge`, among the words of a text.
pub fn machine(text: &str) -> Option<Machine> {
    let text = text.to_ascii_lowercase();
    let is_named = |pattern: &str| {
        let mut names = text.split_whitespace().map(|name| name.trim_start_matches("ml."));
        match pattern.split_once('*') {
            Some((start, end)) => names.any(|name| name.starts_with(start) && name.ends_with(end)),
            None => names.any(|name| name == pattern),
        }
    };
    TABLE.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let [names, card, count] = *line.split(" | ").collect::<Vec<_>>() else { return None };
        names.split(' ').any(is_named).then(|| Machine { card, gpu_count: count.parse().ok() })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::deploy::gpu;

    #[test]
    fn machine_types_give_their_cards_and_counts() {
        for (name, card, gpu_count) in [
            ("ml.g5.12xlarge", "A10G", Some(4)),
            ("g5.2xlarge", "A10G", Some(1)),
            ("g2-standard-24", "L4", Some(2)),
            ("Standard_NC8as_T4_v3", "T4", Some(1)),
            ("Standard_NC40ads_H100_v5", "H100 NVL", Some(1)),
            ("NVIDIA_TESLA_A100", "A100 40GB", None),
        ] {
            assert_eq!(machine(name), Some(Machine { card, gpu_count }), "{name}");
        }
        for name in ["m5.large", "g5g.xlarge", "Standard_NC8as_v3", "L4", ""] {
            assert_eq!(machine(name), None, "{name}");
        }
    }

    #[test]
    fn every_row_has_a_card_of_known_size() {
        for line in TABLE.lines().filter(|line| !line.starts_with('#')) {
            let name = line.split(' ').next().unwrap().replace('*', "");
            assert!(machine(&name).is_some() && gpu(&name).is_some_and(|card| card.memory_gib.is_some()), "{line}");
        }
    }
}
