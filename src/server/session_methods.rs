//! The legacy requests that set something for a session. Each is answered once the store has it.

use http::HeaderValue;

use crate::jsonrpc::Object;
use crate::protocol::{Change, Generation, Version, request};
use crate::server::store::{StoreOp, Topic, Update};
use crate::server::{CallError, Exchange};

type Outcome = Result<Object, CallError>;

impl Exchange {
    pub(super) fn initialize(&mut self, params: &Object, to_store: &mut Option<StoreOp>) -> Outcome {
        let asked = params.text("protocolVersion");
        let asked = asked.ok_or_else(|| CallError::invalid_params("protocolVersion is missing"))?;
        let version =
            Version::parse(&asked).filter(|version| !version.is_modern()).unwrap_or(Version::NEWEST_LEGACY);
        let capabilities = params.object("capabilities").filter(|declared| !declared.is_empty());
        let capabilities = capabilities.as_ref().map(|declared| declared.as_json().as_str());
        let limit = self.server.0.limits.max_capabilities;
        if capabilities.is_some_and(|declared| declared.len() > limit) {
            let problem = format!("capabilities may take up {limit} bytes (max_capabilities)");
            return Err(CallError::invalid_params(problem));
        }
        self.response.version = HeaderValue::from_static(version.as_str());
        let change = Update::Initialized(version, capabilities.map(Into::into));
        *to_store = match self.session() {
            Some(_) => self.update(change),
            None => self.server.0.has_sessions.then(|| self.mint(Generation::Legacy, Some(change))),
        };
        Ok(self.server.0.constant.welcome(version))
    }

    pub(super) fn set_log_level(&mut self, params: &Object, to_store: &mut Option<StoreOp>) -> Outcome {
        *to_store = self.update(Update::LogLevel(request::level_to_set(params)?));
        Ok(Object::default())
    }

    pub(super) fn set_subscribed(
        &mut self,
        params: &Object,
        is_subscribed: bool,
        to_store: &mut Option<StoreOp>,
    ) -> Outcome {
        let uri = request::subscribed_uri(params)?;
        let is_offered = self.server.0.constant.capabilities.announces(&Change::resource(&uri));
        let (_, session) = self.session().filter(|_| is_offered).ok_or_else(CallError::method_not_found)?;
        let topic = Topic::of(&uri);
        if is_subscribed && !session.topics.contains(topic) {
            self.check_subscriptions(session.topics.iter().len() + 1)?;
        }
        *to_store =
            self.update(if is_subscribed { Update::Subscribed(topic) } else { Update::Unsubscribed(topic) });
        Ok(Object::default())
    }

    pub(super) fn check_subscriptions(&self, count: usize) -> Result<(), CallError> {
        if count <= self.server.0.limits.max_subscriptions {
            Ok(())
        } else {
            Err(self.too_many_subscriptions())
        }
    }

    pub(super) fn too_many_subscriptions(&self) -> CallError {
        let limit = self.server.0.limits.max_subscriptions;
        CallError::invalid_params(format!("A client may subscribe to {limit} resources (max_subscriptions)"))
    }

    /// The exchange's own copy changes too, so that the next member of a batch counts from there.
    fn update(&mut self, change: Update) -> Option<StoreOp> {
        let membership = self.membership.as_mut()?;
        membership.session.as_mut()?.update(change.clone());
        Some(StoreOp::Update { session: membership.id, change })
    }
}
