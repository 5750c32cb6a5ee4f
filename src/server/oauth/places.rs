//! What the server is called as a resource, and where it says so (RFC 9728).

use bytes::Bytes;
use url::{Position, Url};

use super::{ResourceServer, mistake};
use crate::oauth::Reach;
use crate::oauth::metadata::{RESOURCE_PATH, ResourceMetadata};
use crate::server::stages::route::Route;
use crate::server::{ServerConfig, SettingError};

pub(in crate::server) struct Places {
    pub host: String,
    main: Place,
    /// Clients refuse metadata that is not for the URL which they use, so HTTP+SSE has a name of its own.
    sse: Option<Place>,
    /// The path of the resource's own URL, which a proxy may have changed.
    public_path: String,
}

struct Place {
    resource: String,
    /// Where this server has it, and where its clients find that.
    path: String,
    metadata_url: String,
    document: Bytes,
}

impl Places {
    pub(super) fn new(settings: &ResourceServer, config: &ServerConfig) -> Result<Self, SettingError> {
        let url = checked_url("the resource", &settings.resource)?;
        let (origin, public_path) = (&url[..Position::BeforePath], url.path().trim_end_matches('/'));
        let place = |resource: String, path: &str, metadata_url| {
            let scopes_supported = Some(settings.scopes.clone()).filter(|scopes| !scopes.is_empty());
            let document = ResourceMetadata {
                resource,
                authorization_servers: vec![settings.issuer.clone()],
                scopes_supported,
            };
            let text = serde_json::to_vec(&document).expect("metadata always encodes");
            Place { resource: document.resource, path: path.to_owned(), metadata_url, document: text.into() }
        };
        let (path, sse_path) =
            (config.path.trim_end_matches('/'), config.sse_path.as_ref().map(|it| it.trim_end_matches('/')));
        let (main, sse) = match public_path.strip_suffix(path) {
            // Under a prefix, the well-known path at the root may be some other application's.
            Some(prefix) => {
                let beside =
                    |resource, path| place(resource, path, format!("{origin}{prefix}{RESOURCE_PATH}{path}"));
                (
                    beside(settings.resource.clone(), path),
                    sse_path.map(|path| beside(format!("{origin}{prefix}{path}"), path)),
                )
            }
            None => (
                place(settings.resource.clone(), path, format!("{origin}{RESOURCE_PATH}{public_path}")),
                None,
            ),
        };
        Ok(Self {
            host: url.host_str().unwrap_or_default().to_owned(),
            main,
            sse,
            public_path: public_path.to_owned(),
        })
    }

    pub(super) fn resources(&self) -> impl Iterator<Item = &str> {
        self.sse.iter().chain([&self.main]).map(|place| &*place.resource)
    }

    pub(in crate::server) fn metadata_url(&self, route: Route) -> &str {
        &self
            .sse
            .as_ref()
            .filter(|_| matches!(route, Route::SseStream | Route::SsePost))
            .unwrap_or(&self.main)
            .metadata_url
    }

    pub(in crate::server) fn document_at(&self, path: &str) -> Option<Bytes> {
        let rest = path.strip_prefix(RESOURCE_PATH)?.trim_end_matches('/');
        let main = Some(&self.main).filter(|main| ["", &main.path, &self.public_path].contains(&rest));
        self.sse.as_ref().filter(|sse| sse.path == rest).or(main).map(|place| place.document.clone())
    }
}

pub(super) fn checked_url(what: &str, text: &str) -> Result<Url, SettingError> {
    let is_safe = |url: &Url| url.scheme() == "https" || url.scheme() == "http" && Reach::of(url).is_local();
    let is_bare =
        |url: &Url| url.fragment().is_none() && url.username().is_empty() && url.password().is_none();
    Url::parse(text).ok().filter(|url| is_safe(url) && is_bare(url) && text.trim() == text).ok_or_else(|| {
        mistake(format!("{what} needs an https URL, or an http one at a loopback or private address, with no user or fragment"))
    })
}
