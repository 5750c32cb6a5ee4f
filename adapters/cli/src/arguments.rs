//! The arguments of a tool or a prompt, as the command line gives them.

use std::collections::BTreeMap;
use std::io::{self, Read};

use mcp_sansio_tokio::{Json, Object, json};

use crate::encoding::text_of;
use crate::failure::Failure;

enum Given {
    Json(Json),
    /// What followed `name=`, each time that it came.
    Texts(Vec<String>),
}

/// A later word replaces what an earlier one has said of a name, except that `name=value` adds up.
pub(crate) struct Arguments(BTreeMap<String, Given>);

impl Arguments {
    pub(crate) fn read(words: &[String]) -> Result<Self, Failure> {
        let mut all = Self(BTreeMap::new());
        words.iter().try_for_each(|word| all.add(word)).map_err(Failure::Usage)?;
        Ok(all)
    }

    fn add(&mut self, word: &str) -> Result<(), String> {
        if word == "-" {
            let mut bytes = Vec::new();
            return self.add_object("stdin", text_of(io::stdin().read_to_end(&mut bytes).map(|_| bytes)));
        } else if let Some(path) = word.strip_prefix('@') {
            return self.add_object(path, text_of(std::fs::read(path)));
        } else if word.trim_start().starts_with(['{', '[']) {
            return self.add_object("the arguments", Ok(word.to_owned()));
        }
        let pair = word.split_once('=').filter(|(name, _)| !name.is_empty());
        let (name, text) =
            pair.ok_or_else(|| format!("{word:?} is not name=value, a JSON object, @FILE or -"))?;
        let (name, given) = match (name.strip_suffix(':'), self.0.remove(name)) {
            (Some(name), _) => (name, Given::Json(text.parse().map_err(|error| format!("{name}: {error}"))?)),
            (None, Some(Given::Texts(earlier))) => {
                (name, Given::Texts([earlier, vec![text.to_owned()]].concat()))
            }
            (None, _) => (name, Given::Texts(vec![text.to_owned()])),
        };
        self.0.insert(name.to_owned(), given);
        Ok(())
    }

    fn add_object(&mut self, source: &str, text: Result<String, String>) -> Result<(), String> {
        let text = text.map_err(|problem| format!("{source}: {problem}"))?;
        let bad =
            |problem: String| format!(r#"{source}: {problem}; expected an object, such as '{{"a": 1}}'"#);
        // serde_json names the line of a mistake.
        let json: Json = serde_json::from_str(&text).map_err(|error| bad(error.to_string()))?;
        let object = Object::try_from(json).map_err(|error| bad(error.to_string()))?;
        self.0.extend(object.iter().map(|(name, value)| (name.into_owned(), Given::Json(value))));
        Ok(())
    }

    pub(crate) fn need_schema(&self) -> bool {
        self.0.values().any(|given| matches!(given, Given::Texts(_)))
    }

    pub(crate) fn finish(
        &self,
        value_of: impl Fn(&str, &[String]) -> Result<Json, String>,
    ) -> Result<Object, Failure> {
        let object = self.0.iter().try_fold(Object::builder(), |object, (name, given)| match given {
            Given::Json(value) => Ok(object.raw(name, value)),
            Given::Texts(texts) => value_of(name, texts).map(|value| object.raw(name, &value)),
        });
        object.map(|object| object.finish()).map_err(Failure::Usage)
    }

    /// For a prompt, which has no schema.
    pub(crate) fn untyped(&self) -> Result<Object, Failure> {
        self.finish(|name, texts| match texts {
            [text] => Ok(json!(text).into()),
            _ => Err(format!("{name} is given more than once")),
        })
    }
}
