//! Listings: a table on a terminal, and lines for `grep` and `cut` elsewhere.

use std::io::{self, IsTerminal};

use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};
use mcp_sansio_tokio::model::{Prompt, Resource, ResourceTemplate, Tool};
use mcp_sansio_tokio::{Json, Object, Printable};

use crate::schema::Schema;
use crate::show::lines;

/// A tool or a prompt. Its optional arguments are marked `?`.
struct Callable<'a> {
    name: &'a str,
    arguments: Vec<String>,
    description: &'a Option<String>,
}

pub(crate) fn tools(tools: &[Tool]) -> String {
    callables(tools.iter().map(|tool| Callable {
        name: &tool.name,
        arguments: arguments(&tool.input_schema),
        description: &tool.description,
    }))
}

pub(crate) fn prompts(prompts: &[Prompt]) -> String {
    callables(prompts.iter().map(|prompt| {
        let arguments =
            prompt.arguments.iter().flatten().map(|it| marked(&it.name, it.required == Some(true)));
        Callable { name: &prompt.name, arguments: arguments.collect(), description: &prompt.description }
    }))
}

pub(crate) fn resources(fixed: Vec<Resource>, templates: Vec<ResourceTemplate>) -> String {
    let fixed = fixed.into_iter().map(|it| [Some(it.uri), Some(it.name), it.mime_type, it.description]);
    let templates =
        templates.into_iter().map(|it| [Some(it.uri_template), Some(it.name), it.mime_type, it.description]);
    let rows = fixed.chain(templates).map(|row| row.map(Option::unwrap_or_default));
    if io::stdout().is_terminal() {
        return table(["URI", "Name", "Type", "Description"], rows);
    }
    rows.map(|row| row.map(|cell| Printable(&cell).to_string()).join("\t") + "\n").collect()
}

fn callables<'a>(all: impl Iterator<Item = Callable<'a>>) -> String {
    let about = |it: &Callable<'_>| it.description.as_deref().unwrap_or_default().trim().to_owned();
    if io::stdout().is_terminal() {
        let rows = all.map(|it| [it.name.to_owned(), it.arguments.join("\n"), about(&it)]);
        return table(["Name", "Arguments", "Description"], rows);
    }
    let mut out = String::new();
    for it in all {
        out += &format!("{}\n", Printable(&format!("{}({})", it.name, it.arguments.join(", "))));
        out.extend(lines(&about(&it)).lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n"));
    }
    out
}

fn arguments(schema: &Json) -> Vec<String> {
    let (members, schema) = (Object::try_from(schema.clone()).unwrap_or_default(), Schema::new(schema));
    let required: Vec<String> =
        members.get("required").and_then(|names| names.decode().ok()).unwrap_or_default();
    let describe =
        |name: &str| match (marked(name, required.iter().any(|it| it == name)), schema.types_of(name)) {
            (name, types) if types.is_empty() => name,
            (name, types) => format!("{name}: {types}"),
        };
    members.object("properties").unwrap_or_default().iter().map(|(name, _)| describe(&name)).collect()
}

fn marked(name: &str, is_required: bool) -> String {
    format!("{name}{}", if is_required { "" } else { "?" })
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::UTF8_HORIZONTAL_ONLY).set_content_arrangement(ContentArrangement::Dynamic);
    // Some terminals say that they have no columns.
    if table.width() == Some(0) {
        table.set_width(80);
    }
    table
        .set_header(header)
        .add_rows(rows.map(|row| row.map(|cell| lines(&cell).trim_end().replace('\t', "  "))));
    // The first column is what people copy, so it is not wrapped unless it would crowd out the rest.
    if table.width().is_some_and(|width| table.column_max_content_widths()[0] <= width / 3 * 2) {
        table.set_constraints([ColumnConstraint::ContentWidth]);
    }
    table.trim_fmt() + "\n"
}
