//! The port: `{Id, Function, Args}` in, `{Id, Result}` out, in order.

use std::io::{ErrorKind, Read, Write};

use eetf::Term;

use crate::frames::{self, Frame};
use crate::service::Service;
use crate::{guard, terms};

pub fn run(mut input: impl Read, mut output: impl Write) -> anyhow::Result<()> {
    let service = Service::default();
    while let Some(frame) = frames::read(&mut input)? {
        match frames::write(&mut output, &terms::encode(&answer(&service, &frame))) {
            // The VM has gone.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            other => other?,
        }
    }
    Ok(())
}

fn answer(service: &Service, frame: &Frame) -> Term {
    let mut rest = &frame.bytes[..];
    let (id, reason) = match frame.flaw.map_or_else(|| guard::decode(&mut rest), Err) {
        Ok(Term::Tuple(request)) => match &request.elements[..] {
            [id, function, args] if is_id(id) && rest.is_empty() => {
                return terms::tuple([id.clone(), service.call(function, args).0]);
            }
            elements => (elements.first().cloned(), "bad_request"),
        },
        Ok(_) => (None, "bad_request"),
        Err(reason) => (guard::element(&frame.bytes, 0), reason),
    };
    terms::tuple([
        id.filter(is_id).unwrap_or_else(|| terms::atom("undefined")),
        terms::error(reason),
    ])
}

fn is_id(term: &Term) -> bool {
    matches!(term, Term::FixInteger(_) | Term::BigInteger(_))
}
