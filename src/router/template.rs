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
    /// The texts between the variables, which rule out most of the others for much less than the pattern does.
    literals: Vec<String>,
    /// For the rest, without the query.
    pattern: Regex,
    /// One for each group of the pattern.
    in_path: Vec<Variable>,
    /// These may come in any order, or not at all.
    in_query: Vec<Variable>,
}

struct Variable {
    name: String,
    /// A slash at its start is to be expected, so no handler joins it to a directory as it is.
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
        let (mut pattern, mut literals, mut query_mark) = (String::from("(?s)^"), Vec::new(), None);
        let (mut in_path, mut in_query) = (Vec::<Variable>::new(), Vec::new());
        while let Some(opened) = rest.strip_prefix('{') {
            let before = &text[..text.len() - rest.len()];
            let (expression, after) = opened.split_once('}').ok_or("has a `{` that is not closed")?;
            let (operator, list) =
                expression.split_at(usize::from(expression.starts_with(['+', '#', '.', '/', ';', '?', '&'])));
            let is_query = matches!(operator, "?" | "&");
            let may_be_absolute =
                is_query || operator == "+" && (before == "file://" || !before.ends_with(['/', ':']));
            for (index, specification) in list.split(',').enumerate() {
                let name = specification.strip_suffix('*').filter(|_| !is_query).unwrap_or(specification);
                let is_name = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
                let is_taken = in_path.iter().chain(&in_query).any(|other| other.name == name);
                if name.is_empty()
                    || !name.chars().all(is_name)
                    || is_taken
                    || !is_query && query_mark.is_some()
                {
                    return Err(format!(
                        "has the variable {specification:?}, which cannot be read back from a URI"
                    ));
                }
                let variable = Variable { name: name.to_owned(), may_be_absolute };
                if is_query {
                    query_mark.get_or_insert(operator);
                    in_query.push(variable);
                } else {
                    pattern += &group(operator, name, index == 0, name != specification);
                    in_path.push(variable);
                }
            }
            let literal;
            (literal, rest) = after.split_at(after.find('{').unwrap_or(after.len()));
            if literal.contains('}') || is_query && !literal.is_empty() {
                return Err("has a stray `}`, or text after the variables of its query".into());
            }
            pattern += &escape(literal);
            literals.push(literal.to_owned());
        }
        pattern += &query_mark.map_or("$".into(), |mark| format!("(?:[{mark}]([^#]*))?$"));
        let pattern = Regex::new(&pattern).map_err(|error| error.to_string())?;
        Ok(Some(Self { prefix: prefix.to_owned(), literals, pattern, in_path, in_query }))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.in_path.iter().chain(&self.in_query).any(|variable| variable.name == name)
    }

    pub(super) fn variables_in(&self, uri: &str) -> Option<Variables> {
        let rest = uri.strip_prefix(&self.prefix).filter(|_| uri.len() <= MAX_URI)?;
        if !self.literals.iter().all(|literal| rest.contains(literal)) {
            return None;
        }
        let groups = self.pattern.captures(rest)?;
        let query = groups.get(self.in_path.len() + 1).map_or("", |query| query.as_str());
        let in_path = self.in_path.iter().zip(groups.iter().skip(1).map(|group| Some(group?.as_str())));
        let in_query = self.in_query.iter().map(|variable| {
            (variable, query.split('&').find_map(|pair| pair.strip_prefix(&variable.name)?.strip_prefix('=')))
        });
        in_path.chain(in_query).filter_map(|(variable, text)| Some(variable.read(text?))).collect()
    }
}

impl Variable {
    /// Handlers join these to directories, so a value that could lead out of one is refused, in any spelling.
    fn read(&self, text: &str) -> Option<(String, String)> {
        let value = percent_decode_str(text).decode_utf8().ok()?;
        let leads_out = match value.as_bytes() {
            [b'/' | b'\\', b'/' | b'\\', ..] => true,
            [b'/' | b'\\', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', b'/' | b'\\', ..] => !self.may_be_absolute,
            // There, `C:name` is relative to that drive's own directory.
            [b'a'..=b'z' | b'A'..=b'Z', b':', ..] => cfg!(windows),
            _ => false,
        };
        let is_safe =
            !leads_out && !value.contains('\0') && !value.split(['/', '\\']).any(|part| part == "..");
        is_safe.then(|| (self.name.clone(), value.into_owned()))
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
