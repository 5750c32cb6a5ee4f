//! Has `serde_json` encode a value, but for its long strings, which go to [`quote`].

use serde::ser::{self, Serialize, Serializer};

use super::Json;
use super::escape::quote;
use crate::buffer::Recycled;

/// From this length on, the way round saves more than it costs.
const LONG: usize = 256;

pub(super) fn serialize(out: &mut Recycled, value: &(impl Serialize + ?Sized)) -> serde_json::Result<()> {
    serde_json::to_writer(out, &Quick(value))
}

/// Wraps a value or any part of a serializer, and does just what that does.
struct Quick<T>(T);

impl<T: Serialize + ?Sized> Serialize for Quick<&T> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(Quick(serializer))
    }
}

type Name = &'static str;

macro_rules! passed_on {
    ($($method:ident($($argument:ident: $type:ty),*) $(-> $part:ident)?;)*) => {$(
        passed_on!(@one $method($($argument: $type),*) $($part)?);
    )*};
    (@one $method:ident($($argument:ident: $type:ty),*)) => {
        #[inline]
        fn $method(self, $($argument: $type),*) -> Result<S::Ok, S::Error> {
            self.0.$method($($argument),*)
        }
    };
    (@one $method:ident($($argument:ident: $type:ty),*) $part:ident) => {
        type $part = Quick<S::$part>;

        #[inline]
        fn $method(self, $($argument: $type),*) -> Result<Self::$part, S::Error> {
            self.0.$method($($argument),*).map(Quick)
        }
    };
}

impl<S: Serializer> Serializer for Quick<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    #[inline]
    fn serialize_str(self, text: &str) -> Result<S::Ok, S::Error> {
        if text.len() < LONG { self.0.serialize_str(text) } else { long_text(text, self.0) }
    }

    passed_on! {
        serialize_bool(value: bool); serialize_char(value: char); serialize_bytes(value: &[u8]);
        serialize_i8(value: i8); serialize_i16(value: i16); serialize_i32(value: i32); serialize_i64(value: i64);
        serialize_u8(value: u8); serialize_u16(value: u16); serialize_u32(value: u32); serialize_u64(value: u64);
        serialize_i128(value: i128); serialize_u128(value: u128); serialize_f32(value: f32); serialize_f64(value: f64);
        serialize_none(); serialize_unit(); serialize_unit_struct(name: Name);
        serialize_unit_variant(name: Name, index: u32, variant: Name);
        serialize_seq(length: Option<usize>) -> SerializeSeq;
        serialize_tuple(length: usize) -> SerializeTuple;
        serialize_tuple_struct(name: Name, length: usize) -> SerializeTupleStruct;
        serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeTupleVariant;
        serialize_map(length: Option<usize>) -> SerializeMap;
        serialize_struct(name: Name, length: usize) -> SerializeStruct;
        serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeStructVariant;
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.0.serialize_some(&Quick(value))
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: Name,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        self.0.serialize_newtype_struct(name, &Quick(value))
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: Name,
        index: u32,
        variant: Name,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        self.0.serialize_newtype_variant(name, index, variant, &Quick(value))
    }

    fn collect_str<T: std::fmt::Display + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.0.collect_str(value)
    }
}

#[inline(never)]
fn long_text<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    let mut quoted = Recycled::default();
    quote(&mut quoted, text);
    Json(quoted.into()).serialize(serializer)
}

macro_rules! parts {
    ($($part:ident: $method:ident($($key:ident)?) $({ $($more:item)* })?;)*) => {$(
        impl<S: ser::$part> ser::$part for Quick<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($key: Name,)? value: &T) -> Result<(), S::Error> {
                // Under its private keys, `serde_json` passes text that it must get as it is.
                $(if $key.starts_with("$serde_json") {
                    return self.0.$method($key, value);
                })?
                self.0.$method($($key,)? &Quick(value))
            }

            $($($more)*)?

            #[inline]
            fn end(self) -> Result<S::Ok, S::Error> {
                self.0.end()
            }
        }
    )*};
}

parts! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeStruct: serialize_field(key);
    SerializeStructVariant: serialize_field(key);
    SerializeMap: serialize_value() {
        #[inline]
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), S::Error> {
            self.0.serialize_key(key)
        }
    };
}
