//! Frame Streams, which carries dnstap in a file or to a collector.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use crate::rotating::Brackets;

const CONTENT_TYPE: &[u8] = b"protobuf:dnstap.Dnstap";

// The control frames of Frame Streams.
const ACCEPT: u32 = 1;
const START: u32 = 2;
const STOP: u32 = 3;
const READY: u32 = 4;
const MAX_CONTROL_LEN: u32 = 512;

/// For a collector to connect, to reply or to read, and between tries to reach it.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) fn brackets() -> Brackets {
    Brackets { start: control(START), end: control(STOP) }
}

fn control(kind: u32) -> Vec<u8> {
    let mut body = kind.to_be_bytes().to_vec();
    if kind != STOP {
        body.extend(
            [&1_u32.to_be_bytes(), &(CONTENT_TYPE.len() as u32).to_be_bytes(), CONTENT_TYPE]
                .concat(),
        );
    }
    [&[0; 4], &(body.len() as u32).to_be_bytes(), &body[..]].concat()
}

pub(crate) trait Stream: Read + Write + Send {}
impl<S: Read + Write + Send> Stream for S {}

pub(crate) struct Collector {
    connect: Box<dyn Fn() -> io::Result<Box<dyn Stream>> + Send>,
    stream: Option<Box<dyn Stream>>,
    last_try: Option<Instant>,
}

impl Collector {
    pub(crate) fn new(connect: impl Fn() -> io::Result<Box<dyn Stream>> + Send + 'static) -> Self {
        Self { connect: Box::new(connect), stream: None, last_try: None }
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None if self.last_try.is_some_and(|last| last.elapsed() < PATIENCE) => {
                return Err(io::ErrorKind::NotConnected.into());
            }
            None => self.open().inspect_err(|_| self.last_try = Some(Instant::now()))?,
        };
        stream.write_all(bytes)?;
        self.stream = Some(stream);
        Ok(())
    }

    fn open(&self) -> io::Result<Box<dyn Stream>> {
        let mut stream = (self.connect)()?;
        stream.write_all(&control(READY))?;
        let mut head = [[0; 4]; 3];
        stream.read_exact(head.as_flattened_mut())?;
        let [0, len @ 4..=MAX_CONTROL_LEN, ACCEPT] = head.map(u32::from_be_bytes) else {
            return Err(io::Error::other("the collector does not speak Frame Streams"));
        };
        stream.read_exact(&mut vec![0; len as usize - 4])?;
        stream.write_all(&control(START)).map(|()| stream)
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        let _ = self.stream.as_mut().map(|stream| stream.write_all(&control(STOP)));
    }
}

pub(crate) fn connect_tcp(address: SocketAddr) -> io::Result<Box<dyn Stream>> {
    let stream = TcpStream::connect_timeout(&address, PATIENCE)?;
    stream.set_read_timeout(Some(PATIENCE)).and(stream.set_write_timeout(Some(PATIENCE)))?;
    Ok(Box::new(stream))
}

#[cfg(unix)]
pub(crate) fn connect_unix(path: &std::path::Path) -> io::Result<Box<dyn Stream>> {
    let stream = std::os::unix::net::UnixStream::connect(path)?;
    stream.set_read_timeout(Some(PATIENCE)).and(stream.set_write_timeout(Some(PATIENCE)))?;
    Ok(Box::new(stream))
}

#[cfg(not(unix))]
pub(crate) fn connect_unix(_: &std::path::Path) -> io::Result<Box<dyn Stream>> {
    Err(io::ErrorKind::Unsupported.into())
}
