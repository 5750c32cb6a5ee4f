//! What to try when a probe fails.

use mcp_sansio_tokio::ErrorKind;

use crate::probe::SignIn;

pub(crate) fn advice(cause: &ErrorKind, sign_in: &SignIn, is_stdio: bool, is_pinned: bool) -> &'static str {
    const PATH: &str = "Check the URL's path: most servers are at /mcp, and older ones at /sse.";
    let status = match cause {
        ErrorKind::Status(reply) | ErrorKind::NoAnswer { reply, .. } => reply.status.as_u16(),
        ErrorKind::Rpc { status, .. } => status.map_or(0, |status| status.as_u16()),
        _ => 0,
    };
    match (cause, sign_in) {
        (ErrorKind::OAuth(_), SignIn::OAuth { registers_clients: true, .. }) => {
            "Run `mcp-sansio login` on this target."
        }
        (ErrorKind::OAuth(_), SignIn::OAuth { .. }) => {
            "Register a client with the issuer, and run `mcp-sansio login --client-id ID` on this target."
        }
        (_, SignIn::Other { .. }) => "Give a valid key or token, as in -H 'Authorization: Bearer ${TOKEN}'.",
        (ErrorKind::OAuth(_), _) => {
            "Mend the cause below: it lies in the file of credentials or in the server's OAuth metadata."
        }
        (ErrorKind::NoSharedVersion { .. }, _) => {
            "Leave out any --generation, or update whichever end is older."
        }
        (ErrorKind::Timeout(_), _) => "Give a longer --timeout, and add -v to see what does come.",
        _ if is_pinned
            && (matches!(status, 400 | 404 | 405)
                || matches!(cause, ErrorKind::Rpc { status: None, .. })) =>
        {
            "Leave out --generation: the server may speak another."
        }
        _ if is_stdio => "Run the command by itself: it must start, and speak MCP on stdin and stdout.",
        (ErrorKind::Transport(error), _) if error.to_string().contains("certificate") => {
            "Check the host's name. If a private authority has signed its certificate, give that with --ca."
        }
        (ErrorKind::Transport(_), _) => {
            "Check that the server runs at this host and port, whether it is http or https, and any HTTPS_PROXY."
        }
        (ErrorKind::Redirect { .. }, _) => "If you trust where the redirect points, give that URL.",
        (ErrorKind::ForeignEndpoint(_), _) => {
            "Use the origin that the server names, or mend its public address."
        }
        _ if status == 403 => {
            "Check the rights of your credentials, and that the server allows this host name."
        }
        _ if status == 429 => "Wait, and probe again.",
        _ if status >= 500 => "Look at the logs of the server and of any proxy in front of it.",
        _ if status != 0 => PATH,
        _ => "Add -v to see the wire.",
    }
}
