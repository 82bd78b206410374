//! `{packet, 4}`, which the port and Erlang distribution both use.

use std::io::{self, ErrorKind, Read, Write};

/// The most bytes in one request, before or after it is uncompressed.
pub const MAX_REQUEST: usize = 32 * 1024 * 1024;
/// How much of an oversized frame is kept, to find out whom to refuse.
const HEAD: usize = 4096;

pub struct Frame {
    pub bytes: Vec<u8>,
    /// Why `bytes` is only the start of it.
    pub flaw: Option<&'static str>,
}

/// The next frame, or none at the end of the input. Memory follows the bytes that arrive, not the
/// length that is claimed.
pub fn read(input: &mut impl Read) -> io::Result<Option<Frame>> {
    let mut head = [0; 4];
    match input.read_exact(&mut head) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
        other => other?,
    }
    let len = u32::from_be_bytes(head) as usize;
    let kept = if len > MAX_REQUEST { HEAD } else { len };
    let mut bytes = Vec::with_capacity(kept.min(1 << 20));
    input.take(kept as u64).read_to_end(&mut bytes)?;
    io::copy(&mut input.take((len - kept) as u64), &mut io::sink())?;
    let flaw =
        (len > MAX_REQUEST).then_some("too_large").or((bytes.len() < len).then_some("truncated"));
    Ok(Some(Frame { bytes, flaw }))
}

pub fn write(output: &mut impl Write, body: &[u8]) -> io::Result<()> {
    let len = u32::try_from(body.len()).map_err(io::Error::other)?;
    output.write_all(&[&len.to_be_bytes(), body].concat())?;
    output.flush()
}
