use super::{CacheScope, Content, Icon};
use crate::jsonrpc::Json;

open_struct! {
    /// A tool that a server offers.
    pub struct Tool {
        /// The name to call it by.
        required name: String = "name",
        /// A name to show to people.
        optional title: String = "title",
        /// What it does.
        optional description: String = "description",
        /// The JSON Schema of its arguments.
        defaulted input_schema: Json = "inputSchema",
        /// The JSON Schema of its structured output.
        optional output_schema: Json = "outputSchema",
        /// What the server claims about its effects.
        lenient annotations: ToolAnnotations = "annotations",
        /// Pictures to show for it.
        lenient icons: Vec<Icon> = "icons",
        /// What extensions add.
        optional meta: Json = "_meta",
    }
}

open_struct! {
    /// What a server claims about a tool's effects. Trust these no more than the server.
    pub struct ToolAnnotations {
        /// A name to show to people.
        optional title: String = "title",
        /// It changes nothing.
        optional read_only: bool = "readOnlyHint",
        /// It may delete or overwrite.
        optional destructive: bool = "destructiveHint",
        /// A second call with the same arguments changes nothing more.
        optional idempotent: bool = "idempotentHint",
        /// It reaches beyond a closed set of things, as a web search does.
        optional open_world: bool = "openWorldHint",
    }
}

open_struct! {
    /// One page of a server's tools.
    pub struct ListToolsResult {
        /// The tools on this page.
        defaulted tools: Vec<Tool> = "tools",
        /// Asks for the next page, if there is one.
        optional next_cursor: String = "nextCursor",
        /// How long it may be cached, in milliseconds.
        lenient ttl_ms: u64 = "ttlMs",
        /// Who may be given a cached copy.
        lenient cache_scope: CacheScope = "cacheScope",
    }
}

open_struct! {
    /// The parameters of `tools/call`.
    pub struct CallToolParams {
        /// The tool.
        required name: String = "name",
        /// Its arguments, as an object.
        optional arguments: Json = "arguments",
    }
}

open_struct! {
    /// What a tool returned.
    pub struct CallToolResult {
        /// The answer, for a model or a person.
        defaulted content: Vec<Content> = "content",
        /// The answer, for a program.
        optional structured_content: Json = "structuredContent" or null,
        /// Whether the tool failed. See [`Self::failed`].
        optional is_error: bool = "isError",
        /// `complete` from a modern server, and absent from an older one.
        optional result_type: String = "resultType",
        /// What extensions add.
        optional meta: Json = "_meta",
    }
}

impl CallToolResult {
    /// A success with this content.
    pub fn new(content: impl IntoIterator<Item = Content>) -> Self {
        Self { content: content.into_iter().collect(), ..Self::default() }
    }

    /// A failure, with a text that tells the model what went wrong.
    pub fn failure(text: impl Into<String>) -> Self {
        Self { is_error: Some(true), ..Self::new([Content::text(text)]) }
    }

    /// The first item of text.
    pub fn text(&self) -> Option<&str> {
        self.content.iter().find_map(Content::as_text)
    }

    /// Whether the tool ran and failed. The content then says why.
    pub fn failed(&self) -> bool {
        self.is_error == Some(true)
    }
}
