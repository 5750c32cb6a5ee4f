//! One call to add an item that needs no settings.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{
    BlockingContext, Context, HandlerError, Prompt, Resource, ResourceOutput, Router, Tool, ToolOutput,
};
use crate::model::GetPromptResult;

impl<S: Send + Sync + 'static> Router<S> {
    /// Adds a [`Tool::new`].
    #[must_use]
    pub fn tool<A, R, F>(
        self,
        name: &str,
        description: &str,
        handler: impl Fn(A, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: ToolOutput,
        F: Future<Output = Result<R, HandlerError>> + Send + 'static,
    {
        self.with(Tool::new(name, description, handler))
    }

    /// Adds a [`Tool::blocking`].
    #[must_use]
    pub fn tool_blocking<A, R>(
        self,
        name: &str,
        description: &str,
        handler: impl Fn(A, BlockingContext<S>) -> Result<R, HandlerError> + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: ToolOutput,
    {
        self.with(Tool::blocking(name, description, handler))
    }

    /// Adds a [`Prompt::new`].
    #[must_use]
    pub fn prompt<A, R, F>(
        self,
        name: &str,
        description: &str,
        handler: impl Fn(A, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Into<GetPromptResult> + 'static,
        F: Future<Output = Result<R, HandlerError>> + Send + 'static,
    {
        self.with(Prompt::new(name, description, handler))
    }

    /// Adds a [`Prompt::blocking`].
    #[must_use]
    pub fn prompt_blocking<A, R>(
        self,
        name: &str,
        description: &str,
        handler: impl Fn(A, BlockingContext<S>) -> Result<R, HandlerError> + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Into<GetPromptResult> + 'static,
    {
        self.with(Prompt::blocking(name, description, handler))
    }

    /// Adds a [`Resource::new`].
    #[must_use]
    pub fn resource<A, R, F>(
        self,
        uri: &str,
        name: &str,
        handler: impl Fn(A, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: ResourceOutput,
        F: Future<Output = Result<R, HandlerError>> + Send + 'static,
    {
        self.with(Resource::new(uri, name, handler))
    }

    /// Adds a [`Resource::blocking`].
    #[must_use]
    pub fn resource_blocking<A, R>(
        self,
        uri: &str,
        name: &str,
        handler: impl Fn(A, BlockingContext<S>) -> Result<R, HandlerError> + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: ResourceOutput,
    {
        self.with(Resource::blocking(uri, name, handler))
    }
}
