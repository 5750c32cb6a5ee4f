//! Fits what is written for the newest revision to an older one.
//!
//! Members that a revision lacks are left out, and content of a kind that it lacks becomes text. What no
//! revision defines passes as it is, and so do `_meta` and the `extensions` of capabilities, which peers use in
//! every revision.

use std::borrow::Cow;

use super::Version::{self, V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28};
use super::method;
use crate::jsonrpc::{Json, Object, ObjectBuilder};

/// The first revision whose progress has a `message`.
pub(crate) const PROGRESS_MESSAGES: Version = V2025_03_26;

/// The parameters of a request, for a peer that speaks `version`.
pub fn fit_params(method: &str, params: Object, version: Version) -> Object {
    let shape = match method {
        method::INITIALIZE => &INITIALIZE,
        method::COMPLETE => &COMPLETE,
        method::ELICIT => &ELICIT,
        method::CREATE_MESSAGE => &CREATE_MESSAGE,
        _ => return params,
    };
    shape.fit_object(&params, version).unwrap_or(params)
}

/// The result of a request, for a peer that speaks `version`.
pub fn fit_result(method: &str, result: Object, version: Version) -> Object {
    let shape = match method {
        _ if version.is_modern() => return result,
        method::CALL_TOOL => &TOOL_RESULT,
        method::INITIALIZE => &INITIALIZE,
        method::CREATE_MESSAGE => &SAMPLING_MESSAGE,
        _ if method::only_reads(method) => &READING,
        _ => return result,
    };
    shape.fit_object(&result, version).unwrap_or(result)
}

/// How one kind of object has changed.
struct Shape {
    /// Members, and the revision that brought each.
    added: &'static [(&'static str, Version)],
    /// Members that hold an object or a list of them, and their shape. `*` stands for every member.
    parts: &'static [(&'static str, &'static Shape)],
    /// Any other change, and the revision that brought it. This undoes it, or gives `None` if it has no part.
    changed: &'static [(Version, Undo)],
}

type Undo = fn(&Object) -> Option<Object>;

const SAME: Shape = Shape { added: &[], parts: &[], changed: &[] };
const TITLE: (&str, Version) = ("title", V2025_06_18);
const ICONS: (&str, Version) = ("icons", V2025_11_25);
const RESULT_TYPE: (&str, Version) = ("resultType", V2026_07_28);

const ANNOTATIONS: Shape = Shape { added: &[("lastModified", V2025_06_18)], ..SAME };
const NAMED: Shape = Shape { added: &[TITLE], ..SAME };
const DESCRIBED: Shape =
    Shape { added: &[TITLE, ICONS], parts: &[("annotations", &ANNOTATIONS), ("arguments", &NAMED)], ..SAME };
const TOOL: Shape = Shape {
    added: &[
        ("annotations", V2025_03_26),
        TITLE,
        ("outputSchema", V2025_06_18),
        ICONS,
        ("execution", V2025_11_25),
    ],
    changed: &[(V2026_07_28, without_other_output_schema)],
    ..SAME
};
const CONTENT: Shape = Shape {
    added: &[ICONS],
    parts: &[("annotations", &ANNOTATIONS)],
    changed: &[(V2025_06_18, link_as_text), (V2025_03_26, audio_as_text)],
};
const TOOL_RESULT: Shape = Shape {
    added: &[("structuredContent", V2025_06_18), RESULT_TYPE],
    parts: &[("content", &CONTENT)],
    changed: &[(V2026_07_28, without_other_structure), (V2025_06_18, with_structure_as_text)],
};
const MESSAGE: Shape = Shape { parts: &[("content", &CONTENT)], ..SAME };
/// Listings, prompts, resources and completions, whose members have different names.
const READING: Shape = Shape {
    added: &[RESULT_TYPE, ("ttlMs", V2026_07_28), ("cacheScope", V2026_07_28)],
    parts: &[
        ("tools", &TOOL),
        ("prompts", &DESCRIBED),
        ("resources", &DESCRIBED),
        ("resourceTemplates", &DESCRIBED),
        ("messages", &MESSAGE),
    ],
    ..SAME
};

const PROGRAM: Shape =
    Shape { added: &[TITLE, ICONS, ("description", V2025_11_25), ("websiteUrl", V2025_11_25)], ..SAME };
const CAPABILITIES: Shape = Shape {
    added: &[("completions", V2025_03_26), ("elicitation", V2025_06_18), ("tasks", V2025_11_25)],
    parts: &[("sampling", &Shape { added: &[("context", V2025_11_25), ("tools", V2025_11_25)], ..SAME })],
    changed: &[(V2025_11_25, with_forms_only)],
};
const INITIALIZE: Shape = Shape {
    parts: &[("capabilities", &CAPABILITIES), ("clientInfo", &PROGRAM), ("serverInfo", &PROGRAM)],
    ..SAME
};
const COMPLETE: Shape = Shape { added: &[("context", V2025_06_18)], parts: &[("ref", &NAMED)], ..SAME };

const FIELD: Shape =
    Shape { changed: &[(V2025_11_25, with_enum_names), (V2025_11_25, without_default)], ..SAME };
const FORM: Shape = Shape {
    added: &[("$schema", V2025_11_25)],
    parts: &[("properties", &Shape { parts: &[("*", &FIELD)], ..SAME })],
    ..SAME
};
const ELICIT: Shape = Shape { added: &[("mode", V2025_11_25)], parts: &[("requestedSchema", &FORM)], ..SAME };
const SAMPLING_MESSAGE: Shape = Shape { changed: &[(V2025_11_25, with_one_item)], ..MESSAGE };
const CREATE_MESSAGE: Shape = Shape {
    parts: &[("messages", &MESSAGE), ("tools", &TOOL)],
    changed: &[(V2025_11_25, with_a_message_for_each_item)],
    ..SAME
};

impl Shape {
    /// Whether anything in it is newer than `version`. If not, a large payload need not be looked at.
    fn is_newer_than(&self, version: Version) -> bool {
        self.added.iter().any(|&(_, since)| since > version)
            || self.changed.iter().any(|&(since, _)| since > version)
            || self.parts.iter().any(|(_, part)| part.is_newer_than(version))
    }

    /// `None` if it fits as it is.
    fn fit(&self, value: &Json, version: Version) -> Option<Json> {
        if !self.is_newer_than(version) {
            return None;
        }
        let Some(mut elements) = value.elements() else {
            return self.fit_object(&value.clone().try_into().ok()?, version).map(Json::from);
        };
        let fitted = elements.iter_mut().filter_map(|it| self.fit(it, version).map(|fitted| *it = fitted));
        (fitted.count() > 0).then(|| Json::array(&elements))
    }

    fn fit_object(&self, given: &Object, version: Version) -> Option<Object> {
        let mut undone = None;
        for (_, undo) in self.changed.iter().filter(|&&(since, _)| since > version) {
            undone = undo(undone.as_ref().unwrap_or(given)).or(undone);
        }
        let object = undone.as_ref().unwrap_or(given);
        let is_lacking = |key: &str| self.added.iter().any(|&(name, since)| name == key && since > version);
        let fit_member = |key: &str, value: &Json| {
            self.parts.iter().find(|&&(name, _)| name == key || name == "*")?.1.fit(value, version)
        };
        let add = |copy: ObjectBuilder, (key, value): (Cow<'_, str>, Json)| copy.raw(&key, &value);
        // Nothing is copied before the first member that does not fit.
        let mut copy = None;
        for (index, (key, value)) in object.iter().enumerate() {
            let fitted = fit_member(&key, &value);
            if copy.is_none() && (fitted.is_some() || is_lacking(&key)) {
                copy = Some(object.iter().take(index).fold(Object::builder(), add));
            }
            if !is_lacking(&key) {
                copy = copy.map(|copy| add(copy, (key, fitted.unwrap_or(value))));
            }
        }
        copy.map(ObjectBuilder::finish).or(undone)
    }
}

fn text_item(text: &str) -> Object {
    Object::builder().text("type", "text").text("text", text).finish()
}

fn link_as_text(item: &Object) -> Option<Object> {
    item.text("type").filter(|kind| kind == "resource_link")?;
    Some(text_item(&format!("{}: {}", item.text("name").unwrap_or_default(), item.text("uri")?)))
}

fn audio_as_text(item: &Object) -> Option<Object> {
    item.text("type").filter(|kind| kind == "audio")?;
    Some(text_item("(Audio is left out here: this protocol version cannot carry it.)"))
}

/// Structured output had to be an object.
fn without_other_output_schema(tool: &Object) -> Option<Object> {
    let is_object = tool.object("outputSchema")?.says("type", "object");
    (!is_object).then(|| tool.without(|key| key == "outputSchema").finish())
}

fn without_other_structure(result: &Object) -> Option<Object> {
    result.get("structuredContent").filter(|structure| !structure.as_bytes().starts_with(b"{"))?;
    let with_text = with_structure_as_text(result);
    Some(with_text.as_ref().unwrap_or(result).without(|key| key == "structuredContent").finish())
}

/// The structure is about to be left out, and must not be all that the result says.
fn with_structure_as_text(result: &Object) -> Option<Object> {
    let structure = result.get("structuredContent")?;
    let has_content =
        result.get("content").and_then(|items| items.elements()).is_some_and(|it| !it.is_empty());
    let content = (!has_content).then(|| Json::array([text_item(structure.as_str()).as_json()]))?;
    Some(result.without(|key| key == "content").raw("content", &content).finish())
}

/// A choice gave its labels in a list of their own.
fn with_enum_names(field: &Object) -> Option<Object> {
    let choices = field.get("oneOf")?.elements()?;
    let column = |key| {
        let cells = choices.iter().map(|choice| Object::try_from(choice.clone()).ok()?.get(key));
        cells.collect::<Option<Vec<_>>>().map(|cells| Json::array(&cells))
    };
    let rest = field.without(|key| key == "oneOf");
    Some(rest.raw("enum", &column("const")?).raw("enumNames", &column("title")?).finish())
}

/// Only a switch had a default.
fn without_default(field: &Object) -> Option<Object> {
    field.get("default").filter(|_| field.text("type").as_deref() != Some("boolean"))?;
    Some(field.without(|key| key == "default").finish())
}

/// Elicitation had no modes, and meant forms.
fn with_forms_only(capabilities: &Object) -> Option<Object> {
    let modes = capabilities.object("elicitation").filter(|modes| !modes.is_empty())?;
    let rest = capabilities.without(|key| key == "elicitation");
    let has_forms = modes.get("form").is_some() || modes.get("url").is_none();
    Some(if has_forms { rest.raw("elicitation", &Json::default()) } else { rest }.finish())
}

/// A message held one item, but a side may speak several times in a row.
fn with_a_message_for_each_item(params: &Object) -> Option<Object> {
    let split = |message: &Json| {
        let message = Object::try_from(message.clone()).ok()?;
        let with = |item| Json::from(message.without(|key| key == "content").raw("content", &item).finish());
        Some(Vec::from_iter(message.get("content")?.elements()?.into_iter().map(with)))
    };
    let messages = params.get("messages")?.elements()?.into_iter();
    let messages = Vec::from_iter(messages.flat_map(|message| split(&message).unwrap_or(vec![message])));
    Some(params.without(|key| key == "messages").raw("messages", &Json::array(&messages)).finish())
}

/// An answer held one item. Of several, the texts are joined; without any, the first stays.
fn with_one_item(message: &Object) -> Option<Object> {
    let items = message.get("content")?.elements()?;
    let text_of = |item: &Json| Some(Object::try_from(item.clone()).ok()?.text("text")?.into_owned());
    let texts: Vec<_> = items.iter().filter_map(text_of).collect();
    let first = items.first().filter(|_| texts.is_empty()).cloned();
    let item = first.unwrap_or_else(|| text_item(&texts.join("\n")).into());
    Some(message.without(|key| key == "content").raw("content", &item).finish())
}
