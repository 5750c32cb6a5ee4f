//! The protocol's requests, typed.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Client, invalid};
use crate::client::{Error, ErrorKind, Page, Pager, decode_items, decode_result};
use crate::jsonrpc::{Json, Object, code};
use crate::model::{
    CallToolResult, CompleteParams, CompleteResult, Completion, GetPromptResult, Prompt, ReadResourceResult,
    Resource, ResourceTemplate, Tool, prompt_params,
};
use crate::protocol::{Level, method};

impl Client {
    /// Lists the server's tools, through all of their pages.
    pub async fn list_tools(&self) -> Result<Vec<Tool>, Error> {
        self.list(method::LIST_TOOLS, "tools").await
    }

    /// Calls a tool with arguments that encode as a JSON object, or with `()` for none.
    ///
    /// A tool that runs and fails is no `Err`: see [`CallToolResult::failed`].
    pub async fn call_tool(&self, name: &str, arguments: impl Serialize) -> Result<CallToolResult, Error> {
        let params =
            Object::builder().text("name", name).member("arguments", &arguments).map_err(invalid)?.finish();
        drop(arguments);
        let params = match params.get("arguments").unwrap_or_default() {
            arguments if arguments.as_bytes().starts_with(b"{") => params,
            arguments if arguments.is_null() => {
                Object::builder().text("name", name).raw("arguments", &Json::default()).finish()
            }
            _ => return Err(invalid("a tool's arguments must be a JSON object")),
        };
        decode_result(self.call(method::CALL_TOOL.into(), params).await?)
    }

    /// Lists the server's prompts, through all of their pages.
    pub async fn list_prompts(&self) -> Result<Vec<Prompt>, Error> {
        self.list(method::LIST_PROMPTS, "prompts").await
    }

    /// Fills in a prompt with arguments that encode as a JSON object, or with `()` for none. The protocol has only
    /// text for them, so any other value is sent as its JSON, and `null` is left out.
    pub async fn get_prompt(&self, name: &str, arguments: impl Serialize) -> Result<GetPromptResult, Error> {
        decode_result(
            self.call(method::GET_PROMPT.into(), prompt_params(name, &super::object(&arguments)?)).await?,
        )
    }

    /// Lists the server's resources, through all of their pages.
    pub async fn list_resources(&self) -> Result<Vec<Resource>, Error> {
        self.list(method::LIST_RESOURCES, "resources").await
    }

    /// Lists the server's resource templates, through all of their pages.
    pub async fn list_resource_templates(&self) -> Result<Vec<ResourceTemplate>, Error> {
        self.list(method::LIST_RESOURCE_TEMPLATES, "resourceTemplates").await
    }

    /// Reads a resource.
    pub async fn read_resource(&self, uri: &str) -> Result<ReadResourceResult, Error> {
        decode_result(
            self.call(method::READ_RESOURCE.into(), Object::builder().text("uri", uri).finish()).await?,
        )
    }

    /// Asks for values of a prompt's or a template's argument.
    pub async fn complete(&self, params: &CompleteParams) -> Result<Completion, Error> {
        let result = self.call(method::COMPLETE.into(), super::object(params)?).await?;
        decode_result(result).map(|result: CompleteResult| result.completion)
    }

    /// Asks for log messages of this level or graver, which come as [`notifications`](Self::notifications).
    pub async fn set_log_level(&self, level: Level) -> Result<(), Error> {
        let params = Object::builder().member("level", &level).map_err(invalid)?.finish();
        self.call(method::SET_LOG_LEVEL.into(), params).await.map(drop)
    }

    /// Makes sure that the server answers. A modern one has no `ping`, and is asked to describe itself.
    pub async fn ping(&self) -> Result<(), Error> {
        let method = if self.server().await?.version.is_modern() { method::DISCOVER } else { method::PING };
        self.with(self.options.clone().fresh()).call(method.into(), Object::default()).await.map(drop)
    }

    /// Tells a legacy server that the roots have changed. A modern one asks each time that it needs them.
    pub async fn roots_changed(&self) -> Result<(), Error> {
        self.notify(method::ROOTS_CHANGED, ()).await
    }

    /// Lists anything through all of its pages, and gives the items under `member` as they came.
    pub async fn list_json(&self, method: &'static str, member: &str) -> Result<Vec<Json>, Error> {
        self.list(method, member).await
    }

    async fn list<T: DeserializeOwned>(&self, method: &'static str, member: &str) -> Result<Vec<T>, Error> {
        let start = || (Pager::new(self.owner.0.limits.max_pages), Object::default(), Vec::new());
        let ((mut pager, mut params, mut all), mut may_restart) = (start(), true);
        loop {
            let has_cursor = !params.is_empty();
            let page = match self.call(method.into(), params).await {
                // The cursor is out of date, perhaps since it came from the cache, which has now dropped it.
                Err(error) if has_cursor && may_restart && is_invalid_params(&error) => {
                    ((pager, params, all), may_restart) = (start(), false);
                    continue;
                }
                page => page?,
            };
            let turned = pager.turn(&page)?;
            if turned != Page::Again {
                all.extend(decode_items(page, member)?);
            }
            let Page::More(next) = turned else { return Ok(all) };
            params = next;
        }
    }
}

fn is_invalid_params(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Rpc { error, .. } if error.code == code::INVALID_PARAMS)
}
