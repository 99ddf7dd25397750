//! Tells whether two messages are the same but for their numbers.

use std::hint::select_unpredictable;

const IN_WORD: u8 = 1;
const DIGIT: u8 = 2;
const KINDS: [u8; 256] = {
    let (mut kinds, mut byte) = ([0; 256], 0_u8);
    while byte.is_ascii() {
        kinds[byte as usize] = byte.is_ascii_alphanumeric() as u8 * IN_WORD + byte.is_ascii_digit() as u8 * DIGIT;
        byte += 1;
    }
    kinds
};

/// Leaves out the words with digits, which differ between ranks and requests.
pub fn hash_of_stable_words(text: &str) -> u64 {
    let mix = |hash: u64, more: u64| (hash.rotate_left(23) ^ more).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (mut all, mut word, mut kinds) = (0, 0, 0);
    // Where a word ends cannot be guessed, so this does not branch on it.
    let mut take = |c: u32, kind: u8| {
        all = select_unpredictable((kind == 0) & (kinds == IN_WORD), mix(all, word), all);
        (word, kinds) = select_unpredictable(kind == 0, (0, 0), (mix(word, c.into()), kinds | kind));
    };
    if text.is_ascii() {
        text.bytes().for_each(|byte| take(byte.into(), KINDS[usize::from(byte)]));
    } else {
        let kind = |c: char| if c.is_ascii() { KINDS[c as usize] } else { u8::from(c.is_alphanumeric()) * IN_WORD };
        text.chars().for_each(|c| take(c.into(), kind(c)));
    }
    take(0, 0);
    all
}

#[cfg(test)]
mod tests {
    use super::hash_of_stable_words as hash;

    #[test]
    fn only_words_without_digits_tell_messages_apart() {
        assert_eq!(hash("rank 3 lost cuda:1 (req-4f2a) ██"), hash("rank 12 lost cuda:0, req 9c ▌"));
        for other in ["rank lost", "lost rank cuda", "ranklost cuda", "rank lost cudo", "rank lost cuda 失败"] {
            assert_ne!(hash("rank lost cuda"), hash(other), "{other}");
        }
    }
}
