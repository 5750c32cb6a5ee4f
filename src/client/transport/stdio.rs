//! stdio: every message is a line to or from one process, and the session lives as long as that does.

use std::sync::Arc;

use bytes::Bytes;

use crate::client::calls::State;
use crate::client::ladder::Input;
use crate::client::masking::{mask, mask_error};
use crate::client::session::Session;
use crate::client::wire::{Answer, Failure, Nature, Outgoing, is_meant_as_message};
use crate::client::{Client, ErrorKind, ExchangeId, Output, TransportError};
use crate::host::Program;
use crate::jsonrpc::{self, Id, Message, Packet, ParseError, Response, RpcError, code};
use crate::stdio::{self, TooLong};
use crate::text::Printable;

pub(in crate::client) struct Stdio {
    pub program: Arc<Program>,
    pub process: Option<(ExchangeId, stdio::Decoder)>,
}

/// A line of which some or all cannot be read.
struct Skipped {
    start: String,
    is_meant: bool,
}

impl Client {
    pub(in crate::client) fn is_process(&self, exchange: ExchangeId) -> bool {
        self.stdio.as_ref().and_then(|stdio| stdio.process.as_ref()).is_some_and(|(id, _)| *id == exchange)
    }

    /// Only negotiation starts a process: anything else that finds none was meant for one that has ended.
    pub(super) fn write_line(&mut self, outgoing: Box<Outgoing>) {
        let Some(Stdio { program, process }) = &mut self.stdio else { return };
        if process.is_none() && matches!(self.session, Session::Negotiating(_)) {
            let exchange = self.wire.next_id();
            *process = Some((exchange, stdio::Decoder::new(self.limits.max_message)));
            self.wire.outputs.push_back(Output::Spawn { exchange, program: Arc::clone(program) });
        }
        if let Some((exchange, _)) = *process {
            let mut line = Vec::new();
            stdio::encode(&mut line, outgoing.into_body());
            self.wire.outputs.push_back(Output::Write { exchange, line: line.into() });
        }
    }

    pub(in crate::client) fn end_process(&mut self) {
        if let Some((exchange, _)) = self.stdio.as_mut().and_then(|stdio| stdio.process.take()) {
            self.wire.outputs.push_back(Output::Abort { exchange, owner: None });
        }
    }

    pub(in crate::client) fn read_lines(&mut self, exchange: ExchangeId, mut chunk: Bytes) {
        while let Some((_, decoder)) =
            self.stdio.as_mut().and_then(|it| it.process.as_mut()).filter(|it| it.0 == exchange)
            && let Some(line) = decoder.decode(&mut chunk)
        {
            match line.map(|line| (jsonrpc::parse(&line, self.limits.max_depth), line)) {
                Ok((Ok(Packet::Single(message)), _)) => self.line_heard(message),
                Ok((Ok(Packet::Batch(batch)), line)) => {
                    let skipped = self.skipped(&line);
                    batch.for_each(|member| match member {
                        Ok(message) => self.line_heard(message),
                        Err(error) => self.skip(&error, &skipped),
                    });
                }
                Ok((Err(error), line)) => self.skip(&error, &self.skipped(&line)),
                Err(too_long) => self.skip_long_line(too_long),
            }
        }
    }

    pub(in crate::client) fn process_ended(&mut self, exchange: ExchangeId, error: Option<TransportError>) {
        let Some((_, mut decoder)) =
            self.stdio.as_mut().and_then(|stdio| stdio.process.take_if(|(id, _)| *id == exchange))
        else {
            return;
        };
        let failure =
            Failure::transport(error.unwrap_or_else(|| TransportError::broken("the server's process ended")));
        // An answer may lack its line break. One that is cut short is better explained by the exit.
        if let (Session::Ready(_), Some(Ok(line))) =
            (&self.session, decoder.decode(&mut Bytes::from_static(b"\n")))
            && let Ok(Packet::Single(message)) = jsonrpc::parse(&line, self.limits.max_depth)
        {
            self.line_heard(message);
        }
        match self.session {
            Session::Negotiating(_) => self.climb(Input::ProcessEnded(failure)),
            Session::Ready(_) => {
                tracing::debug!(cause = %failure.kind, "the session is lost");
                self.lose_session();
                for id in self.calls_where(|call| matches!(call.state, State::Sent(_))) {
                    self.stream_lost(id, failure.kind.clone());
                }
            }
            _ => {}
        }
    }

    fn line_heard(&mut self, message: Message) {
        match (message, self.session.link()) {
            (Message::Response(Response { id, outcome }), _) => {
                let secrets = || self.stdio.iter().flat_map(|stdio| stdio.program.secrets());
                let outcome = outcome.map_err(|error| mask_error(error, |text| mask(text, secrets())));
                self.line_answered(id.as_ref(), outcome.map_err(Failure::answered))
            }
            (Message::Notification(notification), _) => self.notified(None, notification),
            (Message::Request(request), Some(link)) => self.answer(request, Arc::clone(link), None),
            (Message::Request(_), None) => {}
        }
    }

    fn line_answered(&mut self, id: Option<&Id>, answer: Answer) {
        match (&self.session, id.and_then(Id::to_number)) {
            (Session::Negotiating(handshake), Some(id)) if handshake.initialize_id == Some(id) => {
                self.climb(Input::Initialize(answer))
            }
            // An error without an id can only be about the probe, while nothing else has been sent.
            (Session::Negotiating(handshake), id)
                if id == handshake.probe_id || id.or(handshake.initialize_id).is_none() =>
            {
                self.climb(Input::Probe(answer));
            }
            (_, Some(id)) => self.relay(id, answer),
            (_, None) => answer
                .err()
                .into_iter()
                .for_each(|failure| tracing::warn!(cause = %failure.kind, "an error names no request")),
        }
    }

    fn skip_long_line(&mut self, TooLong { id, has_method }: TooLong) {
        let limit = self.limits.max_message;
        tracing::warn!(limit, "a line from the server is too long, and is skipped");
        match id {
            Some(id) if has_method => {
                self.refuse_line(&id, code::INVALID_REQUEST, ErrorKind::TooLarge(limit))
            }
            Some(id) => {
                self.line_answered(Some(&id), Err(Failure::new(ErrorKind::TooLarge(limit), Nature::Unusable)))
            }
            None => {}
        }
    }

    fn skipped(&self, line: &[u8]) -> Skipped {
        let secrets = self.stdio.iter().flat_map(|stdio| stdio.program.secrets());
        // Masking comes before cutting, or the start of a secret could be left.
        let masked = mask(&String::from_utf8_lossy(&line[..line.len().min(8 << 10)]), secrets);
        Skipped { start: format!("{masked:.200}"), is_meant: is_meant_as_message(line) }
    }

    /// Programs print all sorts of things. Only what was meant as a message has anyone waiting for it.
    fn skip(&mut self, error: &ParseError, Skipped { start, is_meant }: &Skipped) {
        tracing::warn!(%error, line = %Printable(start), "a line from the server is skipped");
        let Some(id) = error.id().filter(|_| *is_meant) else { return };
        if !error.has_method() {
            let kind = ErrorKind::BadResult {
                problem: error.to_string(),
                result: serde_json::Value::from(&**start).into(),
            };
            self.line_answered(Some(id), Err(Failure::new(kind, Nature::Unusable)));
        } else {
            self.refuse_line(id, error.code(), error);
        }
    }

    fn refuse_line(&mut self, id: &Id, code: i64, problem: impl ToString) {
        if let Some(link) = self.session.link().cloned() {
            self.respond(id, Err(&RpcError::new(code, problem.to_string())), &link, None);
        }
    }
}
