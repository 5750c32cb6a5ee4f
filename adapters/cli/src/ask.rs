//! Puts a server's questions to the person at the terminal.

use std::io;

use mcp_sansio_tokio::model::{Action, ElicitParams, ElicitResult, Field, FormSchema};
use mcp_sansio_tokio::{Browser, InputError, Json, Object, json};
use url::Url;

use crate::schema::Schema;
use crate::terminal::{dialogue, read_line, report};

pub(crate) fn form(params: ElicitParams) -> Result<ElicitResult, InputError> {
    let form = params.requested_schema.unwrap_or_default();
    ask(&params.message, || {
        if !confirm("Answer it? [y/n]")? {
            return Ok(Action::Decline.into());
        }
        loop {
            let values = fill_in(&form)?;
            if values.is_empty() || confirm(&format!("Send {}? [y, or n to start again]", values.as_json()))?
            {
                return Ok(ElicitResult::accept(values));
            }
        }
    })
}

pub(crate) fn visit(params: ElicitParams) -> Result<ElicitResult, InputError> {
    let url = params.url.unwrap_or_default();
    ask(&params.message, || {
        report(&format!("  {url}"));
        // In ASCII and by itself, since a link can be made to look like another site's.
        if let Some(host) = Url::parse(&url).ok().as_ref().and_then(Url::host_str) {
            report(&format!("  It is on {host}"));
        }
        if !confirm("Open this page? [y/n]")? {
            return Ok(Action::Decline.into());
        }
        if let Err(error) = Browser::open(&url) {
            report(&format!("Please open it yourself: {error}"));
        }
        // A server that is answered at once finds nothing done, and asks again.
        read_line("Press Enter when you are done there.").map(|_| Action::Accept.into())
    })
}

fn ask(message: &str, talk: impl FnOnce() -> io::Result<ElicitResult>) -> Result<ElicitResult, InputError> {
    dialogue(|| {
        report("The server asks (Ctrl-D cancels):");
        message.lines().for_each(|line| report(&format!("  {line}")));
        match talk() {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                report("");
                Ok(Action::Cancel.into())
            }
            answer => Ok(answer?),
        }
    })
}

fn confirm(question: &str) -> io::Result<bool> {
    loop {
        if let Some(answer) = yes_or_no(&read_line(question)?) {
            return Ok(answer);
        }
    }
}

fn yes_or_no(text: &str) -> Option<bool> {
    match &*text.trim().to_lowercase() {
        "y" | "yes" | "true" => Some(true),
        "n" | "no" | "false" => Some(false),
        _ => None,
    }
}

fn fill_in(form: &FormSchema) -> io::Result<Object> {
    let mut values = Object::builder();
    for (name, field) in form.properties.iter() {
        let is_required = form.required.iter().flatten().any(|required| required == name);
        field.description.iter().flat_map(|text| text.lines()).for_each(|line| report(&format!("  {line}")));
        for (number, choice) in (1..).zip(field.choices()) {
            report(&format!(
                "  {number}) {}",
                if choice.title.is_empty() { choice.value } else { choice.title }
            ));
        }
        let prompt = prompt(name, field, is_required);
        let value = loop {
            match (read_line(&prompt)?, &field.default) {
                (text, None) if text.is_empty() && is_required => report("  This one is required."),
                (text, default) if text.is_empty() => break default.clone(),
                (text, _) => match value(name, field, text) {
                    Ok(value) => break Some(value),
                    Err(problem) => report(&format!("  {problem}")),
                },
            }
        };
        values = value.iter().fold(values, |values, value| values.raw(name, value));
    }
    Ok(values.finish())
}

fn prompt(name: &str, field: &Field, is_required: bool) -> String {
    let kind = match field.kind.as_deref() {
        Some("array") => "any of these, with commas",
        _ if !field.choices().is_empty() => "one of these",
        Some("boolean") => "y/n",
        Some(number @ ("integer" | "number")) => number,
        _ => field.format.as_deref().unwrap_or("text"),
    };
    let rest = match &field.default {
        Some(default) => format!(", default {default}"),
        None if is_required => String::new(),
        None => ", optional".into(),
    };
    format!("{} ({kind}{rest}):", field.title.as_deref().unwrap_or(name))
}

fn value(name: &str, field: &Field, text: String) -> Result<Json, String> {
    let choices = field.choices();
    let choose = |word: &str| {
        let word = word.trim();
        let named = choices.iter().find(|choice| choice.value == word || choice.title == word);
        let numbered = || choices.get(word.parse::<usize>().ok()?.checked_sub(1)?);
        named
            .or_else(numbered)
            .map(|choice| &choice.value)
            .ok_or_else(|| format!("{word:?} is none of the choices."))
    };
    match field.kind.as_deref() {
        Some("array") => {
            let chosen = text.split(',').map(choose).collect::<Result<Vec<_>, _>>()?;
            within("The number of choices", chosen.len() as u64, field.min_items, field.max_items)?;
            Ok(json!(chosen).into())
        }
        _ if !choices.is_empty() => Ok(json!(choose(&text)?).into()),
        Some("boolean") => Ok(json!(yes_or_no(&text).ok_or("Please answer y or n.")?).into()),
        Some(kind @ ("integer" | "number")) => {
            let schema = Schema::new(&json!({ "properties": { name: { "type": kind } } }).into());
            let (number, bound) =
                (schema.value_of(name, &[text])?, |it: &Option<serde_json::Number>| it.as_ref()?.as_f64());
            within(
                "It",
                number.decode().unwrap_or(f64::INFINITY),
                bound(&field.minimum),
                bound(&field.maximum),
            )?;
            Ok(number)
        }
        _ => within("Its length", text.chars().count() as u64, field.min_length, field.max_length)
            .map(|()| json!(text).into()),
    }
}

fn within<T: PartialOrd + std::fmt::Display>(
    what: &str,
    it: T,
    least: Option<T>,
    most: Option<T>,
) -> Result<(), String> {
    match (least, most) {
        (Some(least), _) if it < least => Err(format!("{what} must be at least {least}.")),
        (_, Some(most)) if it > most => Err(format!("{what} must be at most {most}.")),
        _ => Ok(()),
    }
}
