//! A frame is four bytes of length, big-endian, and one `Packet`.

use prost::Message;

use crate::wire::Packet;

/// The most that a client may put in one frame.
pub const MAX_CLIENT_FRAME: usize = 64 * 1024;
/// The most that this library takes from a server in one frame.
pub const MAX_SERVER_FRAME: usize = 64 * 1024 * 1024;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum FrameError {
    #[error("a frame of {0} bytes is past the limit")]
    TooLarge(usize),
    #[error(transparent)]
    Malformed(#[from] prost::DecodeError),
}

pub fn write_packet(out: &mut Vec<u8>, packet: &Packet) {
    let start = out.len();
    out.extend([0; 4]);
    packet.encode_raw(out);
    let len = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&len.to_be_bytes());
}

/// Turns a server's bytes, split or joined anywhere, back into packets.
#[derive(Default)]
pub struct Deframer {
    bytes: Vec<u8>,
    read: usize,
}

impl Deframer {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.read));
        self.bytes.extend_from_slice(bytes);
    }

    pub fn next_packet(&mut self) -> Result<Option<Packet>, FrameError> {
        let Some((head, rest)) = self.bytes[self.read..].split_first_chunk() else {
            return Ok(None);
        };
        let len = u32::from_be_bytes(*head) as usize;
        if len > MAX_SERVER_FRAME {
            return Err(FrameError::TooLarge(len));
        }
        let Some(body) = rest.get(..len) else { return Ok(None) };
        self.read += 4 + len;
        Ok(Some(Packet::decode(body)?))
    }
}
