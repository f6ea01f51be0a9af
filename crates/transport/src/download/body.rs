//! The body of a download, passed in small parts to a thread that may block.

use std::io::{self, Cursor, Read};

use bytes::{Buf, Bytes};
use flate2::read::MultiGzDecoder;
use http_body_util::BodyExt;
use hyper::Response;
use hyper::body::{Body, Incoming};
use hyper::header::CONTENT_ENCODING;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::{SILENCE_TIMEOUT, Validators, text_of};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// The parts that may wait for the reader. Beyond them, TCP holds the server back.
const MAX_WAITING: usize = 4;

/// Some bytes, or `None` at the proper end.
type Part = io::Result<Option<Bytes>>;

/// A file that has begun to arrive. Dropping it ends the transfer.
pub struct Download {
    parts: Parts,
    is_gzip: bool,
    limit: usize,
    validators: Validators,
}

impl Download {
    pub(super) fn begin(
        response: Response<Incoming>,
        limit: usize,
        deadline: Instant,
    ) -> io::Result<Self> {
        let (head, body) = response.into_parts();
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large(limit));
        }
        let encoding = text_of(&head.headers, CONTENT_ENCODING).unwrap_or_default();
        let is_gzip = match encoding.to_ascii_lowercase().as_str() {
            "gzip" | "x-gzip" => true,
            "br" | "compress" | "deflate" | "zstd" => {
                return Err(io::Error::other(format!("it is packed with {encoding}, not gzip")));
            }
            // Some servers put a character set here.
            _ => false,
        };
        let (sender, receiver) = mpsc::channel(MAX_WAITING);
        tokio::spawn(pass_on(body, sender, deadline));
        let parts = Parts { receiver, current: Some(Bytes::new()) };
        Ok(Self { parts, is_gzip, limit, validators: Validators::of(&head.headers) })
    }

    /// What to ask with next time, if this version is kept.
    pub fn validators(&self) -> &Validators {
        &self.validators
    }

    /// Its contents, unpacked. Both this and the reader block, so they need a thread that may.
    pub fn into_reader(self) -> io::Result<impl Read> {
        let mut reader = Limited::new(self.parts, self.limit);
        if self.is_gzip {
            reader = Limited::new(MultiGzDecoder::new(reader), self.limit);
        }
        // A file such as `hosts.gz` is packed itself, and no header says so.
        let mut start = Vec::new();
        reader.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut start)?;
        let is_packed = start == GZIP_MAGIC;
        let whole = Read::chain(Cursor::new(start), reader);
        Ok(match is_packed {
            true => Limited::new(MultiGzDecoder::new(whole), self.limit),
            false => Limited::new(whole, self.limit),
        })
    }
}

async fn pass_on(mut body: Incoming, sender: mpsc::Sender<Part>, deadline: Instant) {
    loop {
        let part = tokio::select! {
            part = next_part(&mut body, deadline) => part,
            () = sender.closed() => return,
        };
        let has_more = matches!(part, Ok(Some(_)));
        if sender.send(part).await.is_err() || !has_more {
            return;
        }
    }
}

async fn next_part(body: &mut Incoming, deadline: Instant) -> Part {
    let frame = timeout_at(deadline.min(Instant::now() + SILENCE_TIMEOUT), body.frame()).await?;
    let frame = frame.transpose().map_err(io::Error::other)?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

struct Parts {
    receiver: mpsc::Receiver<Part>,
    /// What is left of the last part. `None` after the end.
    current: Option<Bytes>,
}

impl Read for Parts {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.as_ref().is_some_and(Bytes::is_empty) {
            // A runtime that stops must not make half a file look whole.
            let stopped = || io::Error::other("the download was stopped");
            self.current = self.receiver.blocking_recv().ok_or_else(stopped)??;
        }
        self.current.as_mut().map_or(Ok(0), |bytes| bytes.reader().read(buffer))
    }
}

/// Fails once more than `limit` bytes have been read.
struct Limited {
    source: io::Take<Box<dyn Read>>,
    limit: usize,
}

impl Limited {
    fn new(source: impl Read + 'static, limit: usize) -> Self {
        let source: Box<dyn Read> = Box::new(source);
        Self { source: source.take((limit as u64).saturating_add(1)), limit }
    }
}

impl Read for Limited {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.source.read(buffer)?;
        if self.source.limit() == 0 { Err(too_large(self.limit)) } else { Ok(len) }
    }
}

fn too_large(limit: usize) -> io::Error {
    io::Error::other(format!("it is larger than {} MiB", limit >> 20))
}
