//! Finds the variables of a URI template in a URI. RFC 6570 defines only the way there, so this is its inverse
//! where it has one.

use percent_encoding::percent_decode_str;
use regex_lite::{Regex, escape};

/// Each variable that a URI has, with its decoded value.
pub(super) type Variables = Vec<(String, String)>;

/// A longer URI matches no template. Matching takes time for each byte and each template.
const MAX_URI: usize = 16 << 10;

pub(super) struct Template {
    /// What comes before the first variable, which rules out most templates at once.
    prefix: String,
    /// For the rest, without the query.
    pattern: Regex,
    /// One for each group of the pattern.
    in_path: Vec<Variable>,
    /// These may come in any order, or not at all.
    in_query: Vec<String>,
}

struct Variable {
    name: String,
    /// A slash at its start would be the path's own.
    may_be_absolute: bool,
}

impl Template {
    /// `None` if the URI has no variables.
    pub(super) fn parse(text: &str) -> Result<Option<Self>, String> {
        let (prefix, mut rest) = text.split_at(text.find('{').unwrap_or(text.len()));
        if prefix.contains('}') || rest.is_empty() && !prefix.contains(':') {
            return Err("is no URI, such as \"notes://today\"".into());
        } else if rest.is_empty() {
            return Ok(None);
        }
        let (mut pattern, mut in_path, mut in_query) = (String::from("(?s)^"), Vec::new(), Vec::new());
        while let Some(opened) = rest.strip_prefix('{') {
            let before = &text[..text.len() - rest.len()];
            let (expression, after) = opened.split_once('}').ok_or("has a `{` that is not closed")?;
            let (operator, list) =
                expression.split_at(usize::from(expression.starts_with(['+', '#', '.', '/', ';', '?', '&'])));
            for (index, specification) in list.split(',').enumerate() {
                let name = specification.strip_suffix('*').unwrap_or(specification);
                let is_name = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
                if name.is_empty() || !name.chars().all(is_name) {
                    return Err(format!(
                        "has the variable {specification:?}, which cannot be read back from a URI"
                    ));
                }
                if matches!(operator, "?" | "&") {
                    in_query.push(name.to_owned());
                    continue;
                }
                pattern += &group(operator, name, index == 0, name != specification);
                let may_be_absolute = operator == "+" && (before.ends_with("://") || !before.ends_with('/'));
                in_path.push(Variable { name: name.to_owned(), may_be_absolute });
            }
            let literal;
            (literal, rest) = after.split_at(after.find('{').unwrap_or(after.len()));
            if literal.contains('}') || !in_query.is_empty() && !literal.is_empty() {
                return Err("has a stray `}`, or text after the variables of its query".into());
            }
            pattern += &escape(literal);
        }
        pattern += if in_query.is_empty() { "$" } else { "(?:[?&]([^#]*))?$" };
        let pattern = Regex::new(&pattern).map_err(|error| error.to_string())?;
        Ok(Some(Self { prefix: prefix.to_owned(), pattern, in_path, in_query }))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.in_path.iter().any(|variable| variable.name == name) || self.in_query.iter().any(|it| it == name)
    }

    pub(super) fn variables_in(&self, uri: &str) -> Option<Variables> {
        let groups =
            self.pattern.captures(uri.strip_prefix(&self.prefix).filter(|_| uri.len() <= MAX_URI)?)?;
        let decode = |text| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
        let mut found = Variables::new();
        for (variable, group) in self.in_path.iter().zip(groups.iter().skip(1)) {
            if let Some(group) = group {
                found.push((
                    variable.name.clone(),
                    decode(group.as_str()).filter(|value| variable.admits(value))?,
                ));
            }
        }
        let query = groups.get(self.in_path.len() + 1).map_or("", |query| query.as_str());
        for name in &self.in_query {
            if let Some(value) = query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
            {
                found.push((name.clone(), decode(value)?));
            }
        }
        Some(found)
    }
}

impl Variable {
    /// Handlers join these to directories, and `%2F` must not smuggle in what the template would not match.
    fn admits(&self, value: &str) -> bool {
        let is_absolute = matches!(value.as_bytes(), [b'/' | b'\\', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', b'/' | b'\\', ..]);
        !value.contains('\0')
            && !value.split(['/', '\\']).any(|part| part == "..")
            && (self.may_be_absolute || !is_absolute)
    }
}

/// The pattern of one variable. An exploded one takes all its parts as one text.
fn group(operator: &str, name: &str, is_first: bool, is_exploded: bool) -> String {
    let value = if is_exploded || matches!(operator, "+" | "#") { "([^?#]+?)" } else { "([^/?#]+?)" };
    match operator {
        "" | "+" if is_first => value.to_owned(),
        "#" if is_first => "(?:#(.*?))?".to_owned(),
        "/" => format!("(?:/{value})?"),
        "." => format!(r"(?:\.{value})?"),
        ";" => format!("(?:;{}={value})?", escape(name)),
        _ => format!("(?:,{value})?"),
    }
}
