//! Sorts anchors into the eight groups that AVX2 can look for at once.
//!
//! A byte is looked up by its halves, so a group lets through every mixture of its anchors' halves.
//! Putting alike ones together stops the search a fifth as often as filling the groups in turn.

use crate::rules::ANCHOR;

const GROUPS: usize = 8;
const MOST_ANCHORS: usize = 96;

#[derive(Debug)]
pub struct Tables {
    /// For each byte of an anchor, the groups that have each value of its low and of its high half.
    pub halves: [[[u8; 16]; 2]; ANCHOR],
    /// No group takes a byte outside ASCII.
    pub is_ascii: bool,
}

/// For each byte of an anchor, the set of low halves and the set of high ones.
#[derive(Clone, Copy)]
struct Group([[u16; 2]; ANCHOR]);

fn members(mut set: u16) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let member = (set != 0).then(|| set.trailing_zeros() as u8);
        set &= set.wrapping_sub(1);
        member
    })
}

/// Roughly how common a byte is in logs.
fn frequency(byte: u8) -> u32 {
    match byte {
        b' ' => 160,
        b'0'..=b'9' => 60,
        b'a'..=b'z' | b'.' | b':' | b'/' | b'-' => 40,
        b'!'..=b'~' => 10,
        _ => 1,
    }
}

impl Group {
    /// Any byte may follow an anchor that is short.
    fn of(anchor: &[u8]) -> Self {
        let halves = |byte: &u8| [1 << (byte & 15), 1 << (byte >> 4)];
        Self(std::array::from_fn(|place| anchor.get(place).map_or([u16::MAX; 2], halves)))
    }

    fn with(self, other: Self) -> Self {
        Self(std::array::from_fn(|place| [0, 1].map(|half| self.0[place][half] | other.0[place][half])))
    }

    /// In proportion to how often it stops the search.
    fn cost(self) -> i64 {
        let taken = |[lows, highs]: [u16; 2]| {
            let bytes = members(highs).flat_map(|high| members(lows).map(move |low| high << 4 | low));
            i64::from(bytes.map(frequency).sum::<u32>())
        };
        self.0.into_iter().map(taken).product()
    }
}

/// Joins the two groups that cost least to join, until few enough are left.
fn grouped(anchors: &[&[u8]]) -> Vec<Group> {
    let mut groups: Vec<Option<(Group, i64)>> = Vec::new();
    let mut joins: Vec<(i64, usize, usize)> = Vec::new();
    let add = |group: Group, groups: &mut Vec<Option<(Group, i64)>>, joins: &mut Vec<_>| {
        let cost = group.cost();
        joins.extend(groups.iter().enumerate().filter_map(|(index, other)| {
            other.map(|(other, own)| (group.with(other).cost() - cost - own, index, groups.len()))
        }));
        groups.push(Some((group, cost)));
    };
    anchors.iter().for_each(|anchor| add(Group::of(anchor), &mut groups, &mut joins));
    for _ in GROUPS..anchors.len() {
        let Some(&(_, one, other)) = joins.iter().min_by_key(|(cost, ..)| *cost) else { break };
        joins.retain(|&(_, left, right)| left != one && left != other && right != one && right != other);
        if let (Some((one, _)), Some((other, _))) = (groups[one].take(), groups[other].take()) {
            add(one.with(other), &mut groups, &mut joins);
        }
    }
    groups.into_iter().flatten().map(|(group, _)| group).collect()
}

impl Tables {
    pub fn new(anchors: &[&[u8]]) -> Option<Self> {
        if anchors.len() > MOST_ANCHORS {
            return None;
        }
        let mut halves = [[[0; 16]; 2]; ANCHOR];
        for (index, group) in grouped(anchors).iter().enumerate() {
            for (table, &set) in halves.as_flattened_mut().iter_mut().zip(group.0.as_flattened()) {
                members(set).for_each(|half| table[usize::from(half)] |= 1 << index);
            }
        }
        Some(Self { halves, is_ascii: anchors.iter().all(|anchor| anchor.len() == ANCHOR && anchor.is_ascii()) })
    }
}
