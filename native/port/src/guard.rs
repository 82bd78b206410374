//! Makes a term safe for eetf, which trusts its input: it recurses without limit, allocates what a
//! length claims, and knows no Latin-1.

use std::io::Read;

use crate::frames::MAX_REQUEST;

pub const MAX_DEPTH: usize = 64;
/// Each costs about 60 bytes once it is decoded.
pub const MAX_TERMS: usize = 2_000_000;
/// eetf takes quadratic time to print a big integer, and no request needs a longer one.
const MAX_BIG_BYTES: usize = 1024;

const VERSION: u8 = 131;
const COMPRESSED: u8 = 80;
const TRUNCATED: &str = "truncated";
const BAD_TERM: &str = "bad_term";

/// The atom of `{error, Reason}`.
type Outcome<T = ()> = Result<T, &'static str>;

/// Takes one term off the front of `input`, and appends a checked, uncompressed copy to `output`.
pub fn copy_term(input: &mut &[u8], output: &mut Vec<u8>) -> Outcome {
    output.push(VERSION);
    match *input {
        [VERSION, COMPRESSED, rest @ ..] => {
            let (size, packed) = rest.split_first_chunk().ok_or(TRUNCATED)?;
            if u32::from_be_bytes(*size) as usize > MAX_REQUEST {
                return Err("too_large");
            }
            let (mut plain, mut decoder) = (Vec::new(), flate2::bufread::ZlibDecoder::new(packed));
            (&mut decoder)
                .take(u64::from(u32::from_be_bytes(*size)) + 1)
                .read_to_end(&mut plain)
                .map_err(|_| BAD_TERM)?;
            if plain.len() != u32::from_be_bytes(*size) as usize {
                return Err(BAD_TERM);
            }
            *input = decoder.into_inner();
            Copier { input: &mut &plain[..], output, terms: 0 }.term(0)
        }
        [VERSION, rest @ ..] => {
            *input = rest;
            Copier { input, output, terms: 0 }.term(0)
        }
        _ => Err(BAD_TERM),
    }
}

/// Decodes the term at the front of `input`.
pub fn decode(input: &mut &[u8]) -> Outcome<eetf::Term> {
    let mut copy = Vec::with_capacity(input.len());
    copy_term(input, &mut copy)?;
    eetf::Term::decode(&copy[..]).map_err(|_| BAD_TERM)
}

/// The element of the tuple at the front of `bytes` that follows `skipped` others, even if those
/// after it are bad.
pub fn element(bytes: &[u8], skipped: usize) -> Option<eetf::Term> {
    let [VERSION, 104, arity, rest @ ..] = bytes else { return None };
    let mut copier = Copier { input: &mut &rest[..], output: &mut Vec::new(), terms: 0 };
    for _ in 0..=skipped {
        *copier.output = vec![VERSION];
        copier.term(0).ok()?;
    }
    eetf::Term::decode(&copier.output[..]).ok().filter(|_| usize::from(*arity) > skipped)
}

struct Copier<'a, 'b> {
    input: &'a mut &'b [u8],
    output: &'a mut Vec<u8>,
    terms: usize,
}

impl<'b> Copier<'_, 'b> {
    fn take(&mut self, len: usize) -> Outcome<&'b [u8]> {
        self.input.split_off(..len).ok_or(TRUNCATED)
    }

    fn copy(&mut self, len: usize) -> Outcome {
        self.take(len).map(|bytes| self.output.extend_from_slice(bytes))
    }

    /// Copies a big-endian number of `width` bytes.
    fn count(&mut self, width: usize) -> Outcome<usize> {
        self.copy(width)?;
        Ok(self.output[self.output.len() - width..]
            .iter()
            .fold(0, |count, &byte| count << 8 | usize::from(byte)))
    }

    fn counted_bytes(&mut self, width: usize) -> Outcome {
        self.count(width).and_then(|len| self.copy(len))
    }

    fn terms(&mut self, count: usize, depth: usize) -> Outcome {
        (0..count).try_for_each(|_| self.term(depth + 1))
    }

    fn term(&mut self, depth: usize) -> Outcome {
        self.terms += 1;
        if depth > MAX_DEPTH {
            return Err("too_deep");
        }
        if self.terms > MAX_TERMS {
            return Err("too_large");
        }
        match self.count(1)? {
            106 => Ok(()),
            97 => self.copy(1),
            98 => self.copy(4),
            70 => self.copy(8),
            99 => self.copy(31),
            119 => self.counted_bytes(1),
            107 | 118 => self.counted_bytes(2),
            109 => self.counted_bytes(4),
            115 => self.latin1_atom(1),
            100 => self.latin1_atom(2),
            110 => self.count(1).and_then(|len| self.copy(1 + len)),
            111 => self.count(4).and_then(|len| {
                if len > MAX_BIG_BYTES { Err("too_large") } else { self.copy(1 + len) }
            }),
            77 => match (self.count(4)?, self.count(1)?) {
                (len, 1..=8) => self.copy(len),
                _ => Err(BAD_TERM),
            },
            104 => self.count(1).and_then(|arity| self.terms(arity, depth)),
            105 => self.count(4).and_then(|arity| self.terms(arity, depth)),
            108 => self.count(4).and_then(|len| self.terms(len + 1, depth)),
            // eetf hashes each key whole, so keys that nest maps would cost depth times size.
            116 => self.count(4).and_then(|size| self.terms(2 * size, depth + MAX_DEPTH / 8)),
            // Pids, ports and references: a node, and numbers.
            101 | 102 => self.terms(1, depth).and_then(|()| self.copy(5)),
            89 => self.terms(1, depth).and_then(|()| self.copy(8)),
            103 => self.terms(1, depth).and_then(|()| self.copy(9)),
            88 | 120 => self.terms(1, depth).and_then(|()| self.copy(12)),
            tag @ (90 | 114) => {
                let words = self.count(2)?;
                self.terms(1, depth)?;
                self.copy(4 * words + if tag == 90 { 4 } else { 1 })
            }
            113 => self.terms(3, depth),
            112 => {
                self.copy(25)?;
                self.count(4).and_then(|free| self.terms(4 + free, depth))
            }
            _ => Err(BAD_TERM),
        }
    }

    fn latin1_atom(&mut self, width: usize) -> Outcome {
        let start = self.output.len() - 1;
        let len = self.count(width)?;
        let text: String = self.take(len)?.iter().copied().map(char::from).collect();
        self.output.truncate(start);
        self.output.push(118);
        self.output.extend(u16::try_from(text.len()).map_err(|_| BAD_TERM)?.to_be_bytes());
        self.output.extend(text.bytes());
        Ok(())
    }
}
