//! Structs that stay open to members which a newer peer adds.
//!
//! `#[serde(flatten)]` cannot do this job: it passes unknown members through `f64`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::ser::SerializeMap;

use crate::jsonrpc::Json;

/// The members of an object that its type has no field for.
pub type Extra = BTreeMap<String, Json>;

/// A member's name, borrowed from the input where it can be.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Key<'a>(#[serde(borrow)] pub(super) Cow<'a, str>);

/// Ends an object with those of `extra` that no field has been `written` for.
pub(super) fn write_extra<M: SerializeMap>(
    mut map: M,
    extra: &Extra,
    written: &[Option<&str>],
) -> Result<M::Ok, M::Error> {
    let mut others = extra.iter().filter(|(key, _)| !written.contains(&Some(key)));
    others.try_for_each(|(key, value)| map.serialize_entry(key, value))?;
    map.end()
}

/// Defines a struct with its `extra` and its serde impls. An absent field is an error if it is `required`, `None` if
/// it is `optional`, and its type's default if it is `defaulted`. A `lenient` one is optional, and not worth failing
/// for: if it does not decode, it stays in `extra`. `null` reads as absent, unless the field is marked `or null`.
macro_rules! open_struct {
    (
        $(#[$doc:meta])*
        pub struct $name:ident {
            $($(#[$field_doc:meta])* $presence:ident $field:ident: $type:ty = $key:literal $(or $null:ident)?,)*
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])* pub $field: open_struct!(@type $presence $type),)*
            /// The members that have no field.
            pub extra: $crate::model::Extra,
        }

        impl $name {
            /// Writes the members into an object that may have others.
            pub(super) fn write<M: serde::ser::SerializeMap>(&self, mut map: M) -> Result<M::Ok, M::Error> {
                let written = [$(match open_struct!(@value $presence self.$field) {
                    Some(value) => map.serialize_entry($key, value).map(|()| Some($key))?,
                    None => None,
                }),*];
                $crate::model::open::write_extra(map, &self.extra, &written)
            }

            /// Reads the members that are left in an object.
            pub(super) fn read<'de, M: serde::de::MapAccess<'de>>(mut map: M) -> Result<Self, M::Error> {
                $(let mut $field: Option<$type> = None;)*
                let mut extra = $crate::model::Extra::new();
                while let Some($crate::model::open::Key(key)) = map.next_key()? {
                    match &*key {
                        $($key => $field = open_struct!(@read $presence map extra $key $($null)?),)*
                        _ => drop(extra.insert(key.into_owned(), map.next_value()?)),
                    }
                }
                Ok(Self { $($field: open_struct!(@finish $presence $field $key),)* extra })
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.write(serializer.serialize_map(None)?)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Visitor;

                impl<'de> serde::de::Visitor<'de> for Visitor {
                    type Value = $name;

                    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                        out.write_str(concat!("an object (", stringify!($name), ")"))
                    }

                    fn visit_map<M: serde::de::MapAccess<'de>>(self, map: M) -> Result<$name, M::Error> {
                        $name::read(map)
                    }
                }

                deserializer.deserialize_map(Visitor)
            }
        }
    };
    (@read lenient $map:ident $extra:ident $key:literal) => {{
        let json: $crate::jsonrpc::Json = $map.next_value()?;
        json.decode().unwrap_or_else(|_| $extra.insert($key.to_owned(), json).and(None))
    }};
    (@read $presence:ident $map:ident $extra:ident $key:literal null) => { Some($map.next_value()?) };
    (@read $presence:ident $map:ident $extra:ident $key:literal) => { $map.next_value()? };
    (@type lenient $type:ty) => { Option<$type> };
    (@value lenient $value:expr) => { &$value };
    (@finish lenient $field:ident $key:literal) => { $field };
    (@type optional $type:ty) => { Option<$type> };
    (@type $presence:ident $type:ty) => { $type };
    (@value optional $value:expr) => { &$value };
    (@value $presence:ident $value:expr) => { Some(&$value) };
    (@finish optional $field:ident $key:literal) => { $field };
    (@finish defaulted $field:ident $key:literal) => { $field.unwrap_or_default() };
    (@finish required $field:ident $key:literal) => {
        $field.ok_or_else(|| serde::de::Error::missing_field($key))?
    };
}
