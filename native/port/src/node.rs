//! The hidden node: epmd, the listening socket and the handshake.

use std::io::Read;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use erl_dist::DistributionFlags as Flags;
use erl_dist::epmd::{DEFAULT_EPMD_PORT, EpmdClient, NodeEntry};
use erl_dist::handshake::{HandshakeStatus, ServerSideHandshake};
use erl_dist::node::{Creation, LocalNode, NodeName};
use futures::executor::block_on;
use futures::io::AllowStdIo;
use parking_lot::Mutex;

use crate::peer;
use crate::service::Service;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(7);
/// Past this many handshakes at once the oldest is cut off, so those that stall keep nobody out.
const MAX_HANDSHAKES: usize = 64;

struct Node {
    local: LocalNode,
    cookie: String,
    service: Service,
    greeting: Mutex<Vec<Arc<TcpStream>>>,
}

pub fn run(name: NodeName, cookie_file: Option<PathBuf>) -> anyhow::Result<()> {
    let path = cookie_file
        .or_else(|| Some(std::env::home_dir()?.join(".erlang.cookie")))
        .context("there is no home directory: give --cookie-file")?;
    let text = std::fs::read_to_string(&path)
        .with_context(|| format!("cannot read the cookie from {}", path.display()))?;
    let cookie = text.trim_start_matches('\u{feff}').trim().to_owned();
    ensure!(!cookie.is_empty(), "{} holds no cookie", path.display());

    let listener =
        listen(name.host()).with_context(|| format!("cannot listen on {}", name.host()))?;
    let entry = NodeEntry::new_hidden(name.name(), listener.local_addr()?.port());
    let (epmd, creation) = register(&entry)?;
    println!("node {name} ready");
    thread::spawn(move || stay_registered(epmd, &entry));

    let mut local = LocalNode::new(name, creation);
    local.flags |= Flags::DIST_MONITOR | Flags::DIST_MONITOR_NAME | Flags::ALIAS;
    let node =
        Arc::new(Node { local, cookie, service: Service::default(), greeting: Mutex::default() });
    loop {
        let served = listener.accept().and_then(|(stream, address)| {
            let node = node.clone();
            thread::Builder::new().spawn(move || {
                if let Err(error) = serve(&node, Arc::new(stream)) {
                    eprintln!("nearcast-port: {address}: {error:#}");
                }
            })
        });
        if let Err(error) = served {
            eprintln!("nearcast-port: cannot accept a peer: {error}");
            thread::sleep(Duration::from_millis(500));
        }
    }
}

/// Erlang distribution uses IPv4 unless it is told otherwise.
fn listen(host: &str) -> std::io::Result<TcpListener> {
    let mut addresses: Vec<_> = std::net::ToSocketAddrs::to_socket_addrs(&(host, 0))?.collect();
    addresses.sort_by_key(|address| address.is_ipv6());
    TcpListener::bind(&addresses[..])
}

fn register(entry: &NodeEntry) -> anyhow::Result<(TcpStream, Creation)> {
    let port = std::env::var("ERL_EPMD_PORT")
        .map_or(Ok(DEFAULT_EPMD_PORT), |port| port.parse())
        .context("ERL_EPMD_PORT is not a port")?;
    let epmd = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).with_context(|| {
        format!("epmd does not answer on port {port}: start it with `epmd -daemon`")
    })?;
    let registered = block_on(EpmdClient::new(AllowStdIo::new(epmd)).register(entry.clone()));
    let (epmd, creation) = registered
        .with_context(|| format!("epmd refused the name {}: is it in use?", entry.name))?;
    Ok((epmd.into_inner(), creation))
}

/// epmd knows a name for as long as the connection that gave it lasts.
fn stay_registered(mut epmd: TcpStream, entry: &NodeEntry) {
    loop {
        let _closed = epmd.read(&mut [0]);
        thread::sleep(Duration::from_secs(1));
        if let Ok((again, _)) = register(entry) {
            epmd = again;
        }
    }
}

fn serve(node: &Node, stream: Arc<TcpStream>) -> anyhow::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(HANDSHAKE_TIMEOUT))?;
    {
        let mut greeting = node.greeting.lock();
        greeting.push(stream.clone());
        if greeting.len() > MAX_HANDSHAKES {
            let _already_closed = greeting.remove(0).shutdown(Shutdown::Both);
        }
    }
    let greeted = block_on(greet(node, &stream));
    node.greeting.lock().retain(|other| !Arc::ptr_eq(other, &stream));
    greeted.context("refused")?;
    peer::serve(&node.service, &node.local, &stream)
}

async fn greet(node: &Node, stream: &TcpStream) -> anyhow::Result<()> {
    let mut handshake =
        ServerSideHandshake::new(AllowStdIo::new(stream), node.local.clone(), &node.cookie);
    if handshake.execute_recv_name().await?.is_none() {
        bail!("a peer needs a name of its own");
    }
    handshake.execute_rest(HandshakeStatus::Ok).await?;
    Ok(())
}
