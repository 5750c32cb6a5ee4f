//! What a handler can ask of the client.

use std::fmt;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::arguments::{Signature, decode};
use super::error::unencodable;
use super::{CallContext, form};
use crate::jsonrpc::Json;
use crate::model::{
    Action, CreateMessageParams, CreateMessageResult, ElicitParams, ElicitResult, InputRequest,
    ListRootsResult, Root,
};
use crate::protocol::method;
use crate::server::CallError;

/// Something to ask with [`CallContext::input`].
///
/// | Question | Answer |
/// |---|---|
/// | [`Form<T>`] | [`Answer<T>`] |
/// | [`Visit`] | [`Action`] |
/// | [`ElicitParams`], for a form that is known only at run time | [`ElicitResult`], unchecked |
/// | [`CreateMessageParams`] | [`CreateMessageResult`] |
/// | [`Roots`] | A list of [`Root`]s |
pub trait Question {
    /// What the client answers.
    type Answer;

    /// The request to send.
    fn request(&self) -> Result<InputRequest, CallError>;

    /// Checks and decodes the client's result, or says what is wrong with it.
    fn read(&self, result: &Json) -> Result<Self::Answer, String>;
}

impl CallContext {
    /// Asks the client for something. `key` names the question within this call.
    ///
    /// While the answer is missing this fails, and `?` ends the run. The handler is run again from its start once
    /// the client has answered, so side effects go after the inputs. A question that has changed by then is asked
    /// anew. To have several answered in one round, ask them all before the first `?`.
    ///
    /// ```
    /// # use mcp_sansio::router::{Answer, Form, Roots, Router};
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Confirm { sure: bool }
    ///
    /// let router = Router::new("files", "1.0").tool("clean", "Deletes caches", async |(), cx| {
    ///     let confirmed = cx.input("confirm", Form::new("Delete the caches?"));
    ///     let roots = cx.input("roots", Roots);
    ///     match (confirmed?, roots?) {
    ///         (Answer::Accept(Confirm { sure: true }), roots) => Ok(format!("Cleaned {} roots", roots.len())),
    ///         _ => Ok("Nothing was deleted".to_owned()),
    ///     }
    /// });
    /// ```
    pub fn input<Q: Question>(&self, key: &str, question: Q) -> Result<Q::Answer, CallError> {
        let result = self.raw_input(key, question.request()?)?;
        question
            .read(&result)
            .map_err(|problem| CallError::invalid_params(format!("Invalid answer to {key:?}: {problem}")))
    }
}

fn request(method: &str, params: &impl Serialize) -> Result<InputRequest, CallError> {
    Ok(InputRequest::new(method, Json::encode(params).map_err(unencodable)?))
}

/// A form for the user, with a field for each of `T`'s. Never ask for a secret this way: use a [`Visit`].
///
/// A field is text, a number, a `bool`, an enum without data, a list of such an enum, or an `Option` of one of
/// those. Doc comments describe the fields and label the variants.
pub struct Form<T> {
    message: String,
    signature: Signature,
    answer: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned + JsonSchema> Form<T> {
    /// A form under this message, which says why it is needed.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), signature: Signature::of::<T>(), answer: PhantomData }
    }
}

impl<T> fmt::Debug for Form<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Form").field(&self.message).finish()
    }
}

/// What the user did with a [`Form`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer<T> {
    /// Sent it, with these values.
    Accept(T),
    /// Said no.
    Decline,
    /// Left without a choice.
    Cancel,
}

impl<T> Answer<T> {
    /// The values, if the user sent any.
    pub fn accepted(self) -> Option<T> {
        if let Self::Accept(values) = self { Some(values) } else { None }
    }
}

impl<T: DeserializeOwned> Question for Form<T> {
    type Answer = Answer<T>;

    fn request(&self) -> Result<InputRequest, CallError> {
        let schema = form::schema(&self.signature).map_err(|problem| {
            tracing::error!("the form {} {problem}", std::any::type_name::<T>());
            CallError::internal()
        })?;
        ElicitParams {
            message: self.message.clone(),
            requested_schema: Some(schema),
            ..ElicitParams::default()
        }
        .request()
    }

    fn read(&self, result: &Json) -> Result<Answer<T>, String> {
        let ElicitResult { action, content, .. } = decode(result)?;
        let values = content.unwrap_or_default();
        match action {
            Action::Accept => {
                self.signature.check(&values).and_then(|()| decode(&values)).map(Answer::Accept)
            }
            Action::Decline => Ok(Answer::Decline),
            Action::Cancel => Ok(Answer::Cancel),
        }
    }
}

/// Asks the user to visit a page, for what must not pass through the client, such as a password or a payment.
///
/// [`Action::Accept`] means only that they agreed to go. The page must make sure who they are, and tell the
/// handler by its own means what they did.
#[derive(Clone, Debug)]
pub struct Visit(ElicitParams);

impl Visit {
    /// A visit to `url`. The message says why it is needed.
    pub fn new(message: impl Into<String>, url: impl Into<String>) -> Self {
        let (mode, message, url) = (Some("url".into()), message.into(), Some(url.into()));
        Self(ElicitParams { mode, message, url, ..ElicitParams::default() })
    }
}

impl Question for Visit {
    type Answer = Action;

    fn request(&self) -> Result<InputRequest, CallError> {
        self.0.request()
    }

    fn read(&self, result: &Json) -> Result<Action, String> {
        self.0.read(result).map(|result| result.action)
    }
}

impl Question for ElicitParams {
    type Answer = ElicitResult;

    fn request(&self) -> Result<InputRequest, CallError> {
        request(method::ELICIT, self)
    }

    fn read(&self, result: &Json) -> Result<ElicitResult, String> {
        decode(result)
    }
}

impl Question for CreateMessageParams {
    type Answer = CreateMessageResult;

    fn request(&self) -> Result<InputRequest, CallError> {
        request(method::CREATE_MESSAGE, self)
    }

    fn read(&self, result: &Json) -> Result<CreateMessageResult, String> {
        decode(result)
    }
}

/// Asks for the directories that the client works in.
#[derive(Clone, Copy, Debug)]
pub struct Roots;

impl Question for Roots {
    type Answer = Vec<Root>;

    fn request(&self) -> Result<InputRequest, CallError> {
        Ok(InputRequest::new(method::LIST_ROOTS, Json::default()))
    }

    fn read(&self, result: &Json) -> Result<Vec<Root>, String> {
        decode::<ListRootsResult>(result).map(|result| result.roots)
    }
}
