use std::ops::Deref;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::jsonrpc::{Json, Object};

open_struct! {
    /// A server's request for something from the user: a form to fill in, or a page to visit.
    pub struct ElicitParams {
        /// `url`, or else it is a form.
        optional mode: String = "mode",
        /// Why the server asks.
        defaulted message: String = "message",
        /// The form.
        optional requested_schema: FormSchema = "requestedSchema",
        /// The page. Show it whole, and open it only if the user agrees.
        optional url: String = "url",
    }
}

open_struct! {
    /// The fields of a form, as a flat JSON Schema.
    pub struct FormSchema {
        /// It must be `object`.
        defaulted kind: String = "type",
        /// The fields.
        defaulted properties: Fields = "properties",
        /// The names of those that must be filled in.
        optional required: Vec<String> = "required",
    }
}

impl FormSchema {
    /// A form with these fields, none of them required.
    pub fn new(properties: Fields) -> Self {
        Self { kind: "object".into(), properties, ..Self::default() }
    }
}

/// The fields of a form with their names, in the order to show them in. It derefs to a slice.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields(pub Vec<(String, Field)>);

impl Deref for Fields {
    type Target = [(String, Field)];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(name, field)| (name, field)))
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let object = Object::try_from(Json::deserialize(deserializer)?).map_err(D::Error::custom)?;
        let fields = object.iter().map(|(name, field)| Ok((name.into_owned(), field.decode()?)));
        fields.collect::<serde_json::Result<_>>().map(Self).map_err(D::Error::custom)
    }
}

open_struct! {
    /// One field of a form: text, a number, a switch, or a choice of one or several.
    pub struct Field {
        /// `string`, `number`, `integer`, `boolean`, or `array` for a choice of several.
        lenient kind: String = "type",
        /// Its label.
        optional title: String = "title",
        /// What it means.
        optional description: String = "description",
        /// The value to start from.
        optional default: Json = "default",
        /// What a text must be: `email`, `uri`, `date` or `date-time`.
        optional format: String = "format",
        /// The fewest characters of a text.
        lenient min_length: u64 = "minLength",
        /// The most characters of a text.
        lenient max_length: u64 = "maxLength",
        /// The least that a number may be.
        optional minimum: serde_json::Number = "minimum",
        /// The most that a number may be.
        optional maximum: serde_json::Number = "maximum",
        /// The values to choose from. See [`Self::choices`].
        lenient values: Vec<String> = "enum",
        /// Their labels, as 2025-06-18 gives them.
        lenient labels: Vec<String> = "enumNames",
        /// The values to choose one of, with their labels.
        lenient one_of: Vec<Choice> = "oneOf",
        /// The same, as some servers write it.
        lenient any_of: Vec<Choice> = "anyOf",
        /// What a choice of several is made from.
        lenient items: FieldItems = "items",
        /// The fewest to choose.
        lenient min_items: u64 = "minItems",
        /// The most to choose.
        lenient max_items: u64 = "maxItems",
    }
}

open_struct! {
    /// What a choice of several is made from.
    pub struct FieldItems {
        /// `string`, if there are `values`.
        lenient kind: String = "type",
        /// The values to choose from.
        lenient values: Vec<String> = "enum",
        /// The values to choose from, with their labels.
        lenient any_of: Vec<Choice> = "anyOf",
        /// The same, as some servers write it.
        lenient one_of: Vec<Choice> = "oneOf",
    }
}

impl Field {
    /// What can be chosen, in whichever of the five ways it was written. Empty if the field is no choice.
    pub fn choices(&self) -> Vec<Choice> {
        let (values, one_of, any_of) = match &self.items {
            Some(items) => (&items.values, &items.one_of, &items.any_of),
            None => (&self.values, &self.one_of, &self.any_of),
        };
        let labelled = |(index, value): (usize, &String)| {
            let title = self.labels.as_ref().and_then(|labels| labels.get(index)).unwrap_or(value).clone();
            Choice { value: value.clone(), title, ..Choice::default() }
        };
        let listed = one_of.clone().or_else(|| any_of.clone());
        listed.unwrap_or_else(|| values.iter().flatten().enumerate().map(labelled).collect())
    }
}

open_struct! {
    /// A value that can be chosen.
    pub struct Choice {
        /// The value.
        required value: String = "const",
        /// Its label.
        defaulted title: String = "title",
    }
}

/// What the user did with a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Sent the form, or agreed to open the page.
    Accept,
    /// Said no.
    Decline,
    /// Left without a choice.
    #[default]
    Cancel,
}

open_struct! {
    /// The user's answer.
    pub struct ElicitResult {
        /// What they did.
        required action: Action = "action",
        /// The values of a form that they sent, as an object.
        optional content: Json = "content",
    }
}

impl ElicitResult {
    /// The user has sent a form with these values.
    pub fn accept(content: impl Into<Json>) -> Self {
        Self { content: Some(content.into()), ..Action::Accept.into() }
    }
}

impl From<Action> for ElicitResult {
    fn from(action: Action) -> Self {
        Self { action, ..Self::default() }
    }
}
