//! Defers unpacking a part of a built-in rule until it is read. Few rules are reported, so this shortens startup.

use std::{ops::Deref, sync::OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned, ser::Error};

#[derive(Debug)]
pub struct Lazy<T> {
    packed: Box<[u8]>,
    value: OnceLock<Box<T>>,
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self { packed: Box::default(), value: OnceLock::new() }
    }
}

impl<T> From<T> for Lazy<T> {
    fn from(value: T) -> Self {
        Self { packed: Box::default(), value: OnceLock::from(Box::new(value)) }
    }
}

impl<T: DeserializeOwned + Default> Deref for Lazy<T> {
    type Target = T;

    /// A key that was left out has no bytes, and unpacks to the default.
    fn deref(&self) -> &T {
        self.value.get_or_init(|| postcard::from_bytes(&self.packed).unwrap_or_default())
    }
}

impl<T: Serialize + DeserializeOwned + Default> Serialize for Lazy<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&postcard::to_stdvec(&**self).map_err(S::Error::custom)?)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Lazy<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(if deserializer.is_human_readable() {
            T::deserialize(deserializer)?.into()
        } else {
            Self { packed: <&[u8]>::deserialize(deserializer)?.into(), value: OnceLock::new() }
        })
    }
}
