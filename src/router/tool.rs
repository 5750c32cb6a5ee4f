//! One tool: its description, its scopes and its handler.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::action::{Action, Outcome, Started, answered};
use super::arguments::{Signature, given};
use super::item::{Items, Tables, authorize, common_settings, sealed};
use super::output::failure;
use super::template::Variables;
use super::{BlockingContext, Context, HandlerError, ToolOutput};
use crate::jsonrpc::{Json, Object, RpcError, code};
use crate::model::{self, ToolAnnotations};
use crate::protocol::{Change, ParamHeaders};

type Check = Box<dyn Fn(&Json) -> Result<(), String> + Send + Sync>;

/// A tool, for [`Router::with`](super::Router::with) or [`Router::add`](super::Router::add).
///
/// Its arguments are a struct, from which its schema is derived, or `()`. Arguments that do not decode, or that
/// break a `range`, `length` or `regex` given with `#[schemars]`, give a result with `isError` that names
/// the field, so that a model can correct them. A `#[serde(alias)]` is not in the schema, so what is sent under it is
/// only decoded.
///
/// A field with `#[schemars(extend("x-mcp-header" = "Region"))]` is mirrored in the header `Mcp-Param-Region`,
/// for proxies to route by. A modern request whose header says something else is refused.
#[must_use]
pub struct Tool<S = ()> {
    description: model::Tool,
    scopes: Vec<String>,
    /// Both follow from the input schema, unless there is something wrong with that.
    rules: Result<(Check, ParamHeaders), String>,
    action: Action<S>,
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
        F: Future<Output = Result<R, HandlerError>> + Send + 'static,
    {
        Self::typed(name, description, Signature::of::<A>(), R::schema(), Action::new(handler, finish))
    }

    /// A tool whose handler may block. It runs where it holds up no other call.
    pub fn blocking<A, R>(
        name: &str,
        description: &str,
        handler: impl Fn(A, BlockingContext<S>) -> Result<R, HandlerError> + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: ToolOutput,
    {
        Self::typed(name, description, Signature::of::<A>(), R::schema(), Action::blocking(handler, finish))
    }

    /// Gives the tool this schema for its arguments, in place of the derived one, and checks them against it.
    /// With arguments of type [`Json`], that makes a tool that is known only at run time.
    ///
    /// The dialect is 2020-12, unless `$schema` names draft 4, 6, 7 or 2019-09. A `$ref` to another document is
    /// a mistake, and is never fetched.
    #[cfg(feature = "runtime-schemas")]
    pub fn input_schema(mut self, schema: impl Into<Json>) -> Self {
        self.description.input_schema = schema.into();
        let check = super::validator::compile(&self.description.input_schema);
        Self { rules: rules(&self.description, check.map(|check| Box::new(check) as Check)), ..self }
    }

    /// Gives the tool this schema for its structured output, in place of the derived one.
    pub fn output_schema(mut self, schema: impl Into<Json>) -> Self {
        self.description.output_schema = Some(schema.into());
        self
    }

    common_settings!();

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

    fn typed(
        name: &str,
        description: &str,
        signature: Signature,
        output_schema: Option<Json>,
        action: Action<S>,
    ) -> Self {
        let description = model::Tool {
            name: name.to_owned(),
            description: Some(description.to_owned()),
            input_schema: Json::encode(&signature.schema).expect("a schema always encodes"),
            output_schema,
            ..model::Tool::default()
        };
        let check =
            signature.check_type().map(|()| Box::new(move |given: &Json| signature.check(given)) as Check);
        Self { rules: rules(&description, check), description, scopes: Vec::new(), action }
    }
}

fn rules(tool: &model::Tool, check: Result<Check, String>) -> Result<(Check, ParamHeaders), String> {
    let headers = ParamHeaders::from_schema(&tool.input_schema);
    Ok((check?, headers.map_err(|problem| format!("has an invalid schema: {problem}"))?))
}

fn finish<R: ToolOutput>(returned: Result<R, HandlerError>) -> Outcome {
    returned.map_or_else(|error| Ok(failure(&error.into_message()?)), R::into_result)
}

impl<S: Send + Sync + 'static> sealed::Item<S> for Tool<S> {
    fn serve(self: Arc<Self>, _: Variables, cx: Context<S>) -> Started {
        authorize(&self.scopes, &cx)?;
        let (check, headers) = self.rules.as_ref().expect("a tool with a mistake is never added");
        if !headers.is_empty()
            && cx.mirrors_headers()
            && let Some(name) = headers.mismatch(cx.params().get("arguments"), cx.headers())
        {
            let message = format!("Header mismatch: {name} does not match the arguments");
            return Err(RpcError::new(code::HEADER_MISMATCH, message).into());
        }
        match given(cx.params()).and_then(|arguments| check(&arguments).map(|()| arguments)) {
            Ok(arguments) => Ok(self.action.run(arguments, cx)),
            Err(problem) => answered(finish::<()>(Err(HandlerError::arguments(&problem)))?),
        }
    }

    fn kind(&self) -> &'static str {
        "tool"
    }

    fn list(&self) -> Change {
        Change::Tools
    }

    fn key(&self) -> &str {
        &self.description.name
    }

    fn table<'a>(&self, tables: &'a Tables<S>) -> &'a Items<S> {
        &tables.tools
    }

    fn needed_scopes(&self) -> &[String] {
        &self.scopes
    }

    fn describe(&self) -> Result<Json, String> {
        let model::Tool { name, output_schema, .. } = &self.description;
        self.rules.as_ref()?;
        if !(1..=128).contains(&name.chars().count()) {
            Err("needs a name of 1 to 128 characters".into())
        } else if output_schema.iter().any(|schema| Object::try_from(schema.clone()).is_err()) {
            Err("has an output schema that is no object".into())
        } else {
            Json::encode(&self.description).map_err(|error| error.to_string())
        }
    }
}

impl<S> fmt::Debug for Tool<S> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.description.fmt(out)
    }
}
