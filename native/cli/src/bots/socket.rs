//! A bot's connection, with the delay that was asked for in both directions.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr};
use std::time::Duration;

use mio::net::TcpStream;
use mio::{Interest, Registry, Token};
use nearcast_rig::{Line, Quality};

pub struct Socket {
    stream: TcpStream,
    pub up: Line,
    pub down: Line,
    unsent: Vec<u8>,
}

impl Socket {
    pub fn connect(
        address: SocketAddr,
        registry: &Registry,
        index: usize,
        quality: Quality,
    ) -> io::Result<Socket> {
        let stream = std::net::TcpStream::connect_timeout(&address, Duration::from_secs(10))?;
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        let mut stream = TcpStream::from_std(stream);
        registry.register(&mut stream, Token(index), Interest::READABLE)?;
        let seed = 2 * index as u64;
        Ok(Socket {
            stream,
            up: Line::new(quality, seed),
            down: Line::new(quality, seed + 1),
            unsent: Vec::new(),
        })
    }

    /// Reads some of what has arrived. Less than a full buffer means that there is no more.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.stream.read(buffer) {
            Ok(0) => Err(io::Error::other("closed by the server")),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(0),
            other => other,
        }
    }

    /// Sends `last_words` at once, and ends the stream. Closing over unread bytes would reset the
    /// connection, which can lose them, so the caller keeps the socket for a while.
    pub fn finish(&mut self, last_words: Vec<u8>) -> io::Result<()> {
        self.up.send(last_words, 0);
        self.write(i64::MAX)?;
        self.stream.shutdown(Shutdown::Write)
    }

    /// Writes what has had its delay by `now`.
    pub fn write(&mut self, now: i64) -> io::Result<()> {
        self.unsent.extend(std::iter::from_fn(|| self.up.receive(now)).flatten());
        if !self.unsent.is_empty() {
            match self.stream.write(&self.unsent) {
                Ok(len) => drop(self.unsent.drain(..len)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
