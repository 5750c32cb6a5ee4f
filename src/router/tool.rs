//! One tool: its description, its scopes and its handler.

use std::fmt;
use std::future::ready;
use std::sync::Arc;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::bounds::Bounds;
use super::schema::{generate, is_type};
use super::unblock::unblock;
use super::{BlockingContext, Context, ToolError, ToolOutput};
use crate::host::BoxFuture;
use crate::jsonrpc::{Json, Object};
use crate::model::{self, ToolAnnotations};
use crate::server::{CallError, SettingError};

type Outcome = Result<Object, CallError>;
type Run<S> = Box<dyn Fn(Json, Context<S>) -> BoxFuture<Outcome> + Send + Sync>;

/// A tool, for [`Router::with`](super::Router::with) or [`Router::add_tool`](super::Router::add_tool).
///
/// Its arguments are a struct, from which its schema is derived, or `()`. Arguments that do not decode, or that
/// break a `range`, `length` or `regex` given with `#[schemars]`, give a result with `isError` that names
/// the field, so that a model can correct them.
#[must_use]
pub struct Tool<S = ()> {
    pub(super) description: model::Tool,
    pub(super) scopes: Vec<String>,
    bounds: Result<Option<Bounds>, String>,
    run: Run<S>,
}

impl<S: Send + Sync + 'static> Tool<S> {
    /// A tool with an async handler, which must not block.
    pub fn new<A, R, F>(
        name: &str,
        description: &str,
        handler: impl Fn(A, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: ToolOutput,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        Self::typed::<A, R>(name, description, |takes_nothing| {
            Box::new(move |arguments, cx| match decode(&arguments, takes_nothing) {
                Ok(arguments) => {
                    let running = handler(arguments, cx);
                    Box::pin(async move { encode(running.await) })
                }
                Err(error) => Box::pin(ready(error.into_outcome())),
            })
        })
    }

    /// A tool whose handler may block. It runs where it holds up no other call.
    pub fn blocking<A, R>(
        name: &str,
        description: &str,
        handler: impl Fn(A, BlockingContext<S>) -> Result<R, ToolError> + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: ToolOutput,
    {
        let handler = Arc::new(handler);
        Self::typed::<A, R>(name, description, |takes_nothing| {
            Box::new(move |arguments, cx| {
                let (handler, host) = (Arc::clone(&handler), Arc::clone(&cx.0.host));
                let running = unblock(&*host, move || {
                    encode(
                        decode(&arguments, takes_nothing)
                            .and_then(|arguments| handler(arguments, BlockingContext(cx))),
                    )
                });
                Box::pin(async move { running.await.unwrap_or_else(|| Err(CallError::internal())) })
            })
        })
    }

    /// Gives the tool this schema for its arguments, in place of the derived one. With arguments of type
    /// [`Json`], that makes a tool that is known only at run time. Its handler must check them.
    pub fn input_schema(mut self, schema: impl Into<Json>) -> Self {
        (self.description.input_schema, self.bounds) = (schema.into(), Ok(None));
        self
    }

    /// Gives the tool this schema for its structured output, in place of the derived one.
    pub fn output_schema(mut self, schema: impl Into<Json>) -> Self {
        self.description.output_schema = Some(schema.into());
        self
    }

    /// Lets only principals with all of these scopes call it. Others get a 403 that names them.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Gives it a name to show to people.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.description.title = Some(title.into());
        self
    }

    /// Tells clients that it changes nothing.
    pub fn read_only(self) -> Self {
        self.hint(|hints| hints.read_only = Some(true))
    }

    /// Tells clients whether it may delete or overwrite. They assume so.
    pub fn destructive(self, is_destructive: bool) -> Self {
        self.hint(|hints| hints.destructive = Some(is_destructive))
    }

    /// Tells clients that a second call with the same arguments changes nothing more.
    pub fn idempotent(self) -> Self {
        self.hint(|hints| hints.idempotent = Some(true))
    }

    /// Tells clients whether it reaches beyond a closed set of things. They assume so.
    pub fn open_world(self, is_open: bool) -> Self {
        self.hint(|hints| hints.open_world = Some(is_open))
    }

    fn hint(mut self, set: impl FnOnce(&mut ToolAnnotations)) -> Self {
        set(self.description.annotations.get_or_insert_default());
        self
    }

    fn typed<A: JsonSchema, R: ToolOutput>(
        name: &str,
        description: &str,
        run: impl FnOnce(bool) -> Run<S>,
    ) -> Self {
        let schema = generate::<A>(SchemaSettings::draft2020_12());
        let takes_nothing = is_type(&schema, "null");
        let takes_anything = schema.as_object().is_none_or(|keywords| keywords.is_empty());
        let input_schema = match takes_nothing || takes_anything {
            true => json!({ "type": "object", "properties": {} }).into(),
            false => schema.to_value().into(),
        };
        let output_schema = R::schema();
        let (name, description) = (name.to_owned(), Some(description.to_owned()));
        Self {
            description: model::Tool {
                name,
                description,
                input_schema,
                output_schema,
                ..model::Tool::default()
            },
            scopes: Vec::new(),
            bounds: Bounds::of::<A>(),
            run: run(takes_nothing),
        }
    }

    pub(super) fn call(&self, cx: Context<S>) -> BoxFuture<Outcome> {
        // The pipeline has checked these, but perhaps for a tool that has been replaced since.
        if !self.scopes.is_empty()
            && !cx.principal().is_some_and(|principal| principal.has_scopes(&self.scopes))
        {
            return Box::pin(ready(Err(CallError::Scopes(self.scopes.clone()))));
        }
        let arguments =
            cx.params().get("arguments").filter(|arguments| !arguments.is_null()).unwrap_or_default();
        let checked = match &self.bounds {
            _ if !arguments.as_bytes().starts_with(b"{") => Err("they must be an object".to_owned()),
            Ok(Some(bounds)) => bounds.check(&arguments),
            _ => Ok(()),
        };
        match checked {
            Ok(()) => (self.run)(arguments, cx),
            Err(problem) => {
                Box::pin(ready(ToolError::from(format!("Invalid arguments: {problem}")).into_outcome()))
            }
        }
    }
}

impl<S> Tool<S> {
    pub(super) fn name(&self) -> &str {
        &self.description.name
    }

    pub(super) fn check(&self) -> Result<(), SettingError> {
        let model::Tool { name, input_schema, output_schema, .. } = &self.description;
        let is_object = |schema: &Json| {
            Object::try_from(schema.clone()).is_ok_and(|it| it.text("type").as_deref() == Some("object"))
        };
        let is_scope = |scope: &String| {
            !scope.is_empty() && scope.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
        };
        Err(self.mistake(match () {
            () if !(1..=128).contains(&name.chars().count()) => "needs a name of 1 to 128 characters",
            () if !is_object(input_schema) => {
                "must take a struct or `()`: its input schema is not of type \"object\""
            }
            () if !output_schema.iter().all(is_object) => {
                "has an output schema that is not of type \"object\""
            }
            () if !self.scopes.iter().all(is_scope) => {
                "has a scope that is empty, or holds a space or a quote"
            }
            () => {
                let unsupported =
                    |error| self.mistake(&format!("has a pattern that is not supported: {error}"));
                return self.bounds.as_ref().map(drop).map_err(unsupported);
            }
        }))
    }

    pub(super) fn mistake(&self, problem: &str) -> SettingError {
        SettingError::new("tool", format!("{:?} {problem}", self.name()))
    }
}

impl<S> fmt::Debug for Tool<S> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.description.fmt(out)
    }
}

fn encode(returned: Result<impl ToolOutput, ToolError>) -> Outcome {
    returned.map_or_else(ToolError::into_outcome, |value| value.into_result())
}

/// `takes_nothing` means that the arguments' type is `()`, which no object decodes into.
fn decode<A: DeserializeOwned>(arguments: &Json, takes_nothing: bool) -> Result<A, ToolError> {
    if takes_nothing {
        return Ok(serde_json::from_str("null")?);
    }
    // Keeping track of the path is slow, so it is done only to explain a failure.
    arguments.decode().map_err(|error| {
        let mut again = serde_json::Deserializer::from_str(arguments.as_str());
        let path = serde_path_to_error::deserialize::<_, A>(&mut again)
            .err()
            .map(|traced| traced.path().to_string());
        let path = path.filter(|path| path != ".").map(|path| format!("{path:.200}: ")).unwrap_or_default();
        let text = error.to_string();
        let problem = text.rsplit_once(" at line ").map_or(&*text, |(problem, _)| problem);
        format!("Invalid arguments: {path}{problem:.500}").into()
    })
}
