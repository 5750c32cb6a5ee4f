use std::collections::BTreeMap;

open_struct! {
    /// The parameters of `completion/complete`.
    pub struct CompleteParams {
        /// Whose argument it is.
        required reference: Reference = "ref",
        /// The argument, as far as it has been typed.
        required argument: Argument = "argument",
        /// What else is known.
        optional context: CompletionContext = "context",
    }
}

impl CompleteParams {
    /// Asks for values of the argument `name`, of which `typed` has been typed.
    pub fn new(reference: Reference, name: impl Into<String>, typed: impl Into<String>) -> Self {
        let argument = Argument { name: name.into(), value: typed.into(), ..Argument::default() };
        Self { reference, argument, ..Self::default() }
    }

    /// Tells the value that another argument has been given.
    #[must_use]
    pub fn given(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.context.get_or_insert_default().arguments.insert(name.into(), value.into());
        self
    }

    /// What has been typed so far.
    pub fn typed(&self) -> &str {
        &self.argument.value
    }

    /// The value that another argument has been given.
    pub fn value_of(&self, name: &str) -> Option<&str> {
        self.context.as_ref()?.arguments.get(name).map(String::as_str)
    }
}

open_struct! {
    /// Names a prompt or a resource template.
    pub struct Reference {
        /// `ref/prompt` or `ref/resource`.
        required kind: String = "type",
        /// The prompt's name.
        optional name: String = "name",
        /// The template.
        optional uri: String = "uri",
    }
}

impl Reference {
    /// The prompt with this name.
    pub fn prompt(name: impl Into<String>) -> Self {
        Self { kind: "ref/prompt".into(), name: Some(name.into()), ..Self::default() }
    }

    /// This resource template.
    pub fn resource(template: impl Into<String>) -> Self {
        Self { kind: "ref/resource".into(), uri: Some(template.into()), ..Self::default() }
    }
}

open_struct! {
    /// An argument that is being typed.
    pub struct Argument {
        /// Its name.
        required name: String = "name",
        /// What has been typed.
        defaulted value: String = "value",
    }
}

open_struct! {
    /// What is known beside the argument that is being typed.
    pub struct CompletionContext {
        /// The arguments that have their values.
        defaulted arguments: BTreeMap<String, String> = "arguments",
    }
}

open_struct! {
    /// The result of `completion/complete`.
    pub struct CompleteResult {
        /// The suggestions.
        defaulted completion: Completion = "completion",
    }
}

open_struct! {
    /// Suggestions for an argument.
    pub struct Completion {
        /// At most 100, the best first.
        defaulted values: Vec<String> = "values",
        /// How many there are in all.
        lenient total: u64 = "total",
        /// Whether there are more than these.
        optional has_more: bool = "hasMore",
    }
}
