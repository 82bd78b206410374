//! A client's own TCP connection. Nothing here blocks a frame.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::{Client, LocalTime};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// The server answers a ping every few seconds, so a longer silence is a dead line.
const SILENCE_MS: i64 = 20_000;
const RETRY_MS: [i64; 5] = [0, 100, 300, 1000, 2000];
const MAX_UNSENT: usize = 4 * 1024 * 1024;

enum Phase {
    Waiting { until: LocalTime },
    Connecting(JoinHandle<io::Result<TcpStream>>),
    Open { stream: TcpStream, unsent: Vec<u8>, heard: LocalTime },
}

/// Keeps a [`Client`] connected to one of some gates, trying each in turn.
pub(crate) struct Link {
    addresses: Vec<String>,
    attempts: usize,
    failures: usize,
    phase: Phase,
    pub error: Option<io::Error>,
}

impl Link {
    pub fn new(addresses: &str) -> Link {
        let addresses = addresses.split(',').map(|address| address.trim().to_owned()).collect();
        Link {
            addresses,
            attempts: 0,
            failures: 0,
            phase: Phase::Waiting { until: LocalTime::MIN },
            error: None,
        }
    }

    pub fn pump(&mut self, client: &mut Client, now: LocalTime) {
        let waiting = Phase::Waiting {
            until: now.saturating_add(RETRY_MS[self.failures.min(RETRY_MS.len() - 1)]),
        };
        let phase = std::mem::replace(&mut self.phase, waiting);
        match self.advance(phase, client, now) {
            Ok(phase) => self.phase = phase,
            Err(error) => {
                client.handle_close();
                (self.failures, self.error) = (self.failures + 1, Some(error));
            }
        }
        if client.cid().is_some() {
            (self.failures, self.error) = (0, None);
        }
    }

    /// Sends what the client has to say, without waiting for the next frame.
    pub fn flush(&mut self, client: &mut Client) -> io::Result<()> {
        let Phase::Open { stream, unsent, .. } = &mut self.phase else { return Ok(()) };
        write(stream, unsent, client)
    }

    fn advance(&mut self, phase: Phase, client: &mut Client, now: LocalTime) -> io::Result<Phase> {
        Ok(match phase {
            Phase::Waiting { until } if now >= until && !client.is_finished() => {
                let address = self.addresses[self.attempts % self.addresses.len()].clone();
                self.attempts += 1;
                Phase::Connecting(std::thread::Builder::new().spawn(move || connect(&address))?)
            }
            Phase::Connecting(thread) if thread.is_finished() && !client.is_finished() => {
                let stream = thread.join().map_err(|_| ErrorKind::Other)??;
                client.handle_open();
                self.advance(Phase::Open { stream, unsent: Vec::new(), heard: now }, client, now)?
            }
            Phase::Open { mut stream, mut unsent, mut heard } => {
                let mut buffer = [0; 16 * 1024];
                while client.is_open() {
                    match stream.read(&mut buffer) {
                        Ok(0) => return Err(ErrorKind::ConnectionReset.into()),
                        Ok(len) => {
                            client.handle_bytes(&buffer[..len], now).map_err(io::Error::other)?
                        }
                        Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                        Err(error) => return Err(error),
                    }
                    heard = now;
                }
                client.handle_time(now);
                write(&mut stream, &mut unsent, client)?;
                if !client.is_open() || now.saturating_sub(heard) > SILENCE_MS {
                    return Err(ErrorKind::ConnectionAborted.into());
                }
                Phase::Open { stream, unsent, heard }
            }
            unchanged => unchanged,
        })
    }
}

fn write(stream: &mut TcpStream, unsent: &mut Vec<u8>, client: &mut Client) -> io::Result<()> {
    unsent.append(&mut client.poll_transmit());
    if !unsent.is_empty() {
        match stream.write(unsent) {
            Ok(len) => drop(unsent.drain(..len)),
            Err(error) if error.kind() == ErrorKind::WouldBlock && unsent.len() <= MAX_UNSENT => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn connect(address: &str) -> io::Result<TcpStream> {
    let attempt = |outcome: io::Result<TcpStream>, address| {
        outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT))
    };
    let stream = address.to_socket_addrs()?.fold(Err(ErrorKind::NotFound.into()), attempt)?;
    stream.set_nodelay(true)?;
    stream.set_nonblocking(true)?;
    Ok(stream)
}

/// A [`Client`] with a TCP connection and a clock. It reconnects and resumes by itself, until the
/// client [is finished](Client::is_finished). Dropping it leaves the game.
pub struct TcpClient {
    client: Client,
    link: Link,
    started: Instant,
}

impl TcpClient {
    /// `addresses` is one `HOST:PORT`, or several with commas between. It returns at once.
    pub fn connect(addresses: &str, token: &[u8]) -> TcpClient {
        TcpClient {
            client: Client::new(token),
            link: Link::new(addresses),
            started: Instant::now(),
        }
    }

    /// Call it once a frame. It sends and receives, and gives the client with the time to pass it.
    pub fn update(&mut self) -> (&mut Client, LocalTime) {
        let now = self.started.elapsed().as_millis() as LocalTime;
        self.link.pump(&mut self.client, now);
        (&mut self.client, now)
    }

    /// Why the last connection failed, while the player is in no scene.
    pub fn error(&self) -> Option<&io::Error> {
        self.link.error.as_ref()
    }
}

impl Drop for TcpClient {
    fn drop(&mut self) {
        self.client.leave();
        // If that is not heard, the player leaves when its grace ends.
        self.link.flush(&mut self.client).unwrap_or_default();
    }
}
