//! Values that remember where they were written, and the lists and tables that hold them.
//!
//! Each type is read from TOML, which serde calls human-readable, or from the packed built-in rules.

use std::{
    fmt,
    marker::PhantomData,
    ops::{Deref, DerefMut},
};

use serde::{Deserialize, Deserializer, Serialize, de};
use toml::Spanned;

/// A value, and the byte of its file at which it starts.
#[derive(Clone, Debug, Serialize)]
pub struct Located<T> {
    pub value: T,
    pub offset: usize,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            Spanned::deserialize(deserializer).map(|read| Self { offset: read.span().start, value: read.into_inner() })
        } else {
            Deserialize::deserialize(deserializer).map(|(value, offset)| Self { value, offset })
        }
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Located<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl AsRef<str> for Located<String> {
    fn as_ref(&self) -> &str {
        &self.value
    }
}

impl From<Located<String>> for String {
    fn from(text: Located<String>) -> Self {
        text.value
    }
}

/// A string, or a list of them.
#[derive(Clone, Debug, Serialize)]
pub struct List<T>(Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T> DerefMut for List<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<'de, T: Deserialize<'de> + From<Located<String>>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // serde's untagged enums lose the spans of a list's items.
        struct Strings(Vec<Located<String>>);
        impl<'de> Deserialize<'de> for Strings {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Self(Vec::new()))
            }
        }
        impl<'de> de::Visitor<'de> for Strings {
            type Value = Self;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a list of strings")
            }

            fn visit_str<E>(self, text: &str) -> Result<Self, E> {
                Ok(Self(vec![Located { value: text.to_owned(), offset: 0 }]))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Self)
            }
        }
        if !deserializer.is_human_readable() {
            return Vec::deserialize(deserializer).map(Self);
        }
        let Located { value: Strings(items), offset } = Located::deserialize(deserializer)?;
        // A lone string starts where the whole value does.
        Ok(Self(items.into_iter().map(|item| Located { offset: offset.max(item.offset), ..item }.into()).collect()))
    }
}

/// A table of strings, in the order in which it was written.
#[derive(Clone, Debug, Serialize)]
pub struct Pairs<K = String, V = String>(Vec<(K, V)>);

impl<K, V> Default for Pairs<K, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K, V> Deref for Pairs<K, V> {
    type Target = [(K, V)];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Deserialize<'de> for Pairs<K, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PairsVisitor<K, V>(PhantomData<(K, V)>);
        impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> de::Visitor<'de> for PairsVisitor<K, V> {
            type Value = Vec<(K, V)>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a table of strings")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut table: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| table.next_entry().transpose()).collect()
            }
        }
        if deserializer.is_human_readable() {
            deserializer.deserialize_map(PairsVisitor(PhantomData)).map(Self)
        } else {
            Vec::deserialize(deserializer).map(Self)
        }
    }
}
