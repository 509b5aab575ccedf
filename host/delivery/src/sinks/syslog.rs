//! Sends each record as one syslog message: a datagram, or a frame with its length before it.
//!
//! Syslog has no acknowledgements. Messages count as delivered if the connection still stands a
//! while after they were written, so a server that has gone, or turns us away, loses none.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use socket2::{SockRef, TcpKeepalive};
use trapline_config::{Address, Syslog, SyslogTransport};

use super::datagrams::{Datagrams, REFUSAL_TIME};
use super::resolve::resolve;
use super::{Endpoint, Failure, OpenError, Payload, tls};

/// A proxy with no server behind it, and TLS 1.3 with a certificate that is not accepted, hang up
/// only after the connection is made.
const FIRST_REFUSAL_TIME: Duration = Duration::from_millis(300);
/// Keeps the state in firewalls, and finds a server that has vanished before a message is lost.
const KEEPALIVE: Duration = Duration::from_secs(15);

pub fn open(spec: &Syslog) -> Result<Box<dyn Endpoint>, OpenError> {
    let address = spec.url.address.clone();
    let tls = match spec.url.transport {
        SyslogTransport::Udp => return Ok(Box::new(Udp(Datagrams::new(address, spec.max_rate)))),
        SyslogTransport::Tcp => None,
        SyslogTransport::Tls => Some((tls::for_client(&spec.tls)?.into(), server_name(&address)?)),
    };
    Ok(Box::new(Tcp { address, timeout: spec.timeout, tls, connection: None }))
}

fn server_name(address: &Address) -> Result<ServerName<'static>, OpenError> {
    match address {
        Address::Ip(socket) => Ok(socket.ip().into()),
        Address::Host { name, .. } => ServerName::try_from(name.to_string())
            .map_err(|_| OpenError::Key("url", "names no host that a certificate can name".into())),
    }
}

/// The format ends each with a line break, for files.
fn message(record: &[u8]) -> &[u8] {
    record.strip_suffix(b"\n").unwrap_or(record)
}

struct Udp(Datagrams);

impl Endpoint for Udp {
    fn write(&mut self, payload: &mut Payload<'_>) -> Result<(), Failure> {
        self.0.send(payload, |record, datagram| datagram.extend_from_slice(message(record)))
    }
}

struct Tcp {
    address: Address,
    timeout: Duration,
    tls: Option<(Arc<ClientConfig>, ServerName<'static>)>,
    connection: Option<Connection>,
}

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

struct Connection {
    stream: Box<dyn Stream>,
    /// The one below `stream`.
    socket: TcpStream,
    round_trip: Duration,
    is_new: bool,
}

impl Tcp {
    fn connect(&self) -> Result<Connection, Failure> {
        let mut connected = Err(ErrorKind::NotFound.into());
        for address in resolve(&self.address)? {
            connected = connected.or_else(|_| {
                let began = Instant::now();
                self.set_up(TcpStream::connect_timeout(&address, self.timeout)?, began.elapsed())
            });
        }
        connected.map_err(|error| self.failure(&error))
    }

    fn set_up(&self, socket: TcpStream, round_trip: Duration) -> io::Result<Connection> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(self.timeout))?;
        socket.set_write_timeout(Some(self.timeout))?;
        let keepalive = TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE / 3);
        SockRef::from(&socket).set_tcp_keepalive(&keepalive)?;
        let mut stream = socket.try_clone()?;
        let stream: Box<dyn Stream> = match self.tls.clone() {
            Some((config, name)) => {
                let mut tls = ClientConnection::new(config, name).map_err(io::Error::other)?;
                while tls.is_handshaking() {
                    tls.complete_io(&mut stream)?;
                }
                Box::new(StreamOwned::new(tls, stream))
            }
            None => Box::new(stream),
        };
        Ok(Connection { stream, socket, round_trip, is_new: true })
    }

    fn failure(&self, error: &io::Error) -> Failure {
        Failure::new(match error.kind() {
            ErrorKind::WouldBlock => format!("{}: the server does not respond", self.address),
            _ => format!("{}: {error}", self.address),
        })
    }
}

impl Connection {
    /// Fails if the server has hung up, or does so within `time`. With no time it does not wait.
    fn stands_for(&mut self, time: Duration) -> io::Result<()> {
        self.socket.set_nonblocking(time.is_zero())?;
        self.socket.set_read_timeout(Some(time).filter(|time| !time.is_zero()))?;
        let read = self.stream.read(&mut [0; 1024]);
        self.socket.set_nonblocking(false)?;
        match read {
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                Ok(())
            }
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => Err(error),
            Ok(0) | Err(_) => Err(io::Error::other("the server has closed the connection")),
            Ok(_) => Err(io::Error::other("the server answers, which no syslog server does")),
        }
    }

    fn send(&mut self, frames: &[u8]) -> io::Result<()> {
        self.stream.write_all(frames)?;
        self.stream.flush()?;
        let least =
            if std::mem::take(&mut self.is_new) { FIRST_REFUSAL_TIME } else { REFUSAL_TIME };
        self.stands_for(least + self.round_trip.min(FIRST_REFUSAL_TIME) * 2)
    }
}

impl Endpoint for Tcp {
    /// Many, since each attempt waits for a refusal.
    fn rows_at_once(&self) -> usize {
        8192
    }

    fn write(&mut self, payload: &mut Payload<'_>) -> Result<(), Failure> {
        let mut frames = Vec::new();
        let records = payload.records();
        for message in records.iter().map(|&record| message(payload.bytes(record))) {
            write!(frames, "{} ", message.len())?;
            frames.extend_from_slice(message);
        }
        // Servers close connections that are idle.
        self.connection.take_if(|connection| connection.stands_for(Duration::ZERO).is_err());
        let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        connection.send(&frames).map_err(|error| self.failure(&error))?;
        self.connection = Some(connection);
        records.into_iter().for_each(|record| payload.deliver(record));
        Ok(())
    }
}
