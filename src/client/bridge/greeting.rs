//! Introduces each end to the other.

use serde_json::json;

use super::Bridge;
use super::outbox::Reply;
use crate::client::Client;
use crate::client::session::Session;
use crate::client::transport::Modern;
use crate::jsonrpc::{Json, Object};
use crate::model::{ClientCapabilities, Server};
use crate::protocol::Version;

impl Bridge {
    /// Begins a legacy host's session, in the version that this returns.
    pub(super) fn initialize(&mut self, params: &Object, client: &mut Client) -> Version {
        let wanted = params.text("protocolVersion").and_then(|name| Version::parse(&name));
        let version = wanted.filter(|version| !version.is_modern()).unwrap_or(Version::NEWEST_LEGACY);
        client.speak_for(params.get("clientInfo"), params.object("capabilities"));
        // A legacy host expects logs unasked.
        client.modern.set_log_level("info");
        self.out.hold();
        *self.session.insert(version)
    }

    /// Answers `initialize` or `server/discover`.
    pub(super) fn greet(&mut self, reply: Reply, client: &Client) {
        let mut result = Object::builder();
        if let Some(Server { capabilities, instructions, .. }) = client.server.as_deref() {
            let capabilities = Object::encode(capabilities).unwrap_or_default();
            let capabilities = capabilities.without(|key| key == "tasks" && reply.version.is_modern());
            result = result.raw("capabilities", capabilities.finish().as_json());
            result = instructions.iter().fold(result, |result, text| result.text("instructions", text));
        }
        let result = match reply.version.is_modern() {
            true => result.raw("supportedVersions", &json!(Version::ALL.map(Version::as_str)).into()),
            false => {
                result.text("protocolVersion", reply.version.as_str()).raw("serverInfo", &server_info(client))
            }
        };
        self.out.pass_on(reply, result.finish(), server_info(client));
    }
}

pub(super) fn server_info(client: &Client) -> Json {
    let info = client.server.as_ref().and_then(|server| Json::encode(server.info.as_ref()?).ok());
    info.unwrap_or_else(|| {
        json!({ "name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION") }).into()
    })
}

impl Client {
    /// Takes on the host's name, and adds its capabilities to those that the client declares.
    ///
    /// A legacy server hears them only once. When a modern host gains one, its session is therefore replaced, as soon
    /// as that breaks no call.
    pub(super) fn speak_for(&mut self, info: Option<Json>, capabilities: Option<Object>) {
        let known = Object::encode(&self.inputs.capabilities).unwrap_or_default();
        // The client would refuse a server's requests about tasks.
        let declared = capabilities.unwrap_or_default().without(|key| key == "tasks").finish();
        // In the form that they are kept in, or what that leaves out would be new each time.
        let kept = Object::encode(&declared.as_json().decode::<ClientCapabilities>().unwrap_or_default());
        let has_gained = kept.unwrap_or_default().iter().any(|(key, parts)| {
            let (parts, known_parts) =
                (Object::try_from(parts).unwrap_or_default(), known.object(&key).unwrap_or_default());
            known.count(&key) == 0 || parts.iter().any(|(part, _)| known_parts.count(&part) == 0)
        });
        match &self.session {
            Session::Idle => {}
            Session::Negotiating(handshake) if handshake.initialize_id.is_none() => {}
            Session::Ready(_) if self.is_modern() => {}
            Session::Ready(_) if has_gained && self.calls.is_empty() => {
                self.end_session();
                self.end_process();
            }
            _ => return,
        }
        let others = known.without(|key| declared.get(key).is_some());
        let all = declared.iter().fold(others, |all, (key, value)| all.raw(&key, &value)).finish();
        self.inputs.capabilities = all.as_json().decode().unwrap_or_default();
        self.info = info.unwrap_or_else(|| self.info.clone());
        self.modern.introduce(Modern::new(&self.info, &self.inputs.capabilities));
    }
}
