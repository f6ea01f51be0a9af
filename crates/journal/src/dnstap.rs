//! dnstap messages, with the numbers of dnstap.proto.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use prost::Message as _;

use crate::batch::{Noted, Served};
use crate::entry::Reader;
use crate::frame_streams::{self, Collector};
use crate::rotating::{RotatingFile, Rotation};
use crate::writer::Sink;

/// Where dnstap goes.
#[derive(Clone, Debug)]
pub enum DnstapTarget {
    /// A file, which is rotated.
    File(PathBuf),
    /// A collector on a Unix socket.
    Unix(PathBuf),
    /// A collector on TCP.
    Tcp(SocketAddr),
}

impl DnstapTarget {
    pub(crate) fn sink(self, rotation: Rotation) -> Box<dyn Sink> {
        Box::new(match self {
            Self::File(path) => {
                Dnstap::File(RotatingFile::new(path, rotation, frame_streams::brackets()))
            }
            Self::Unix(path) => {
                Dnstap::Collector(Collector::new(move || frame_streams::connect_unix(&path)))
            }
            Self::Tcp(address) => {
                Dnstap::Collector(Collector::new(move || frame_streams::connect_tcp(address)))
            }
        })
    }
}

enum Dnstap {
    File(RotatingFile),
    Collector(Collector),
}

impl Sink for Dnstap {
    fn label(&self) -> &'static str {
        "dnstap"
    }

    fn wants_messages(&self) -> bool {
        true
    }

    fn encode(&self, reader: &Reader, Noted { served, .. }: &Noted, out: &mut Vec<u8>) {
        for message in
            messages(reader, served).into_iter().take(if served.reply.is_empty() { 1 } else { 2 })
        {
            let version = Some(concat!("pqdns ", env!("CARGO_PKG_VERSION")).into());
            let frame = Frame { version, message: Some(message), kind: 1 }.encode_to_vec();
            out.extend_from_slice(&(frame.len() as u32).to_be_bytes());
            out.extend_from_slice(&frame);
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::File(file) => file.write(bytes),
            Self::Collector(collector) => collector.write(bytes),
        }
    }
}

#[derive(prost::Message)]
struct Frame {
    #[prost(bytes, optional, tag = 2)]
    version: Option<Vec<u8>>,
    #[prost(message, optional, tag = 14)]
    message: Option<Message>,
    #[prost(uint32, required, tag = 15)]
    kind: u32,
}

#[derive(Clone, prost::Message)]
struct Message {
    #[prost(uint32, required, tag = 1)]
    kind: u32,
    #[prost(uint32, optional, tag = 2)]
    socket_family: Option<u32>,
    #[prost(uint32, optional, tag = 3)]
    socket_protocol: Option<u32>,
    #[prost(bytes, optional, tag = 4)]
    query_address: Option<Vec<u8>>,
    #[prost(uint32, optional, tag = 6)]
    query_port: Option<u32>,
    #[prost(uint64, optional, tag = 8)]
    query_time_sec: Option<u64>,
    #[prost(fixed32, optional, tag = 9)]
    query_time_nsec: Option<u32>,
    #[prost(bytes, optional, tag = 10)]
    query_message: Option<Vec<u8>>,
    #[prost(uint64, optional, tag = 12)]
    response_time_sec: Option<u64>,
    #[prost(fixed32, optional, tag = 13)]
    response_time_nsec: Option<u32>,
    #[prost(bytes, optional, tag = 14)]
    response_message: Option<Vec<u8>>,
}

fn messages(reader: &Reader, Served { facts, request, reply, .. }: &Served) -> [Message; 2] {
    const CLIENT_QUERY: u32 = 5;
    const CLIENT_RESPONSE: u32 = 6;
    let [asked, answered] =
        [facts.read_at, facts.read_at + facts.waited].map(|instant| reader.time_of(instant));
    let address = facts.client.map(|client| match client.ip().to_canonical() {
        IpAddr::V4(v4) => (1, v4.octets().to_vec()),
        IpAddr::V6(v6) => (2, v6.octets().to_vec()),
    });
    let (socket_family, query_address) = address.unzip();
    let common = Message {
        socket_family,
        socket_protocol: Some(match reader.transport {
            "udp" => 1,
            "tcp" => 2,
            "dot" => 3,
            "doq" => 7,
            _ => 4,
        }),
        query_address,
        query_port: facts.client.map(|client| client.port().into()),
        query_time_sec: Some(asked.unix_timestamp() as u64),
        query_time_nsec: Some(asked.nanosecond()),
        ..Message::default()
    };
    let response = Message {
        kind: CLIENT_RESPONSE,
        response_time_sec: Some(answered.unix_timestamp() as u64),
        response_time_nsec: Some(answered.nanosecond()),
        response_message: Some(reply.to_vec()),
        ..common.clone()
    };
    [Message { kind: CLIENT_QUERY, query_message: Some(request.to_vec()), ..common }, response]
}
