//! A slow and lossy link below the kernel's real TCP and UDP.
//!
//! It is one TUN device. Each packet that is sent to the far address comes back, late, with its two
//! addresses swapped. That changes no checksum, and both ends see the other at the far address.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// Where the two addresses lie in an IPv4 header.
const ADDRESSES: std::ops::Range<usize> = 12..20;

/// How a link behaves.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    /// The delay there and back.
    pub round_trip: Duration,
    /// The chance that a packet is lost, in each direction.
    pub loss: f64,
    /// Bits a second, which both directions share. `None` is no limit.
    pub rate: Option<u32>,
    /// The most that a TCP receiver is seen to offer. Linux would grow any window that it is
    /// given.
    pub window: Option<u16>,
}

/// A link that lasts as long as the process. Call [`crate::isolate`] first.
pub struct Link {
    /// The address for servers to bind.
    pub near: IpAddr,
    /// The address at which clients reach them.
    pub far: IpAddr,
    bytes: Arc<AtomicU64>,
}

impl Link {
    /// Makes the device and starts its threads.
    pub fn new(shape: Shape) -> io::Result<Self> {
        static COUNT: AtomicU16 = AtomicU16::new(0);
        let number = COUNT.fetch_add(1, Relaxed);
        let network = Ipv4Addr::new(198, 18, 0, 0).to_bits() + 4 * u32::from(number);
        let [near, far] = [1, 2].map(|host| Ipv4Addr::from_bits(network + host));
        let (receive, send) = open(near)?;
        if shape.window.is_some() {
            std::fs::write("/proc/sys/net/ipv4/tcp_window_scaling", "0")?;
        }
        let (queue, in_flight) = mpsc::channel::<(Instant, Vec<u8>)>();
        let link = Self { near: near.into(), far: far.into(), bytes: Arc::default() };
        let bytes = link.bytes.clone();
        thread::spawn(move || {
            let mut rng = StdRng::seed_from_u64(number.into());
            let mut free_at = Instant::now();
            let mut buffer = [0; 2048];
            while let Ok(len) = receive(&mut buffer) {
                if buffer[0] >> 4 != 4 {
                    continue;
                }
                bytes.fetch_add(len as u64, Relaxed);
                let sending = shape
                    .rate
                    .map_or(Duration::ZERO, |rate| Duration::from_secs(8 * len as u64) / rate);
                free_at = free_at.max(Instant::now()) + sending;
                buffer[ADDRESSES].rotate_left(4);
                shape.window.into_iter().for_each(|most| clamp_window(&mut buffer, most));
                if !rng.random_bool(shape.loss) {
                    let _ = queue.send((free_at + shape.round_trip / 2, buffer[..len].to_vec()));
                }
            }
        });
        thread::spawn(move || {
            for (due, packet) in in_flight {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                let _ = send(&packet);
            }
        });
        Ok(link)
    }

    /// The bytes sent in both directions since the last call, with IP headers and lost packets.
    pub fn take_bytes(&self) -> u64 {
        self.bytes.swap(0, Relaxed)
    }
}

/// Lowers the window of a TCP segment, and corrects its checksum (RFC 1624).
fn clamp_window(packet: &mut [u8], most: u16) {
    const TCP: u8 = 6;
    let at = usize::from(packet[0] & 15) * 4 + 14;
    let [old, checksum] = [at, at + 2].map(|at| u16::from_be_bytes([packet[at], packet[at + 1]]));
    if packet[9] == TCP && old > most {
        let (sum, carry) = checksum.overflowing_add(old - most);
        packet[at..at + 4]
            .copy_from_slice([most, sum + u16::from(carry)].map(u16::to_be_bytes).as_flattened());
    }
}

type Ends = (
    Box<dyn Fn(&mut [u8]) -> io::Result<usize> + Send>,
    Box<dyn Fn(&[u8]) -> io::Result<usize> + Send>,
);

#[cfg(target_os = "linux")]
fn open(address: Ipv4Addr) -> io::Result<Ends> {
    let device =
        Arc::new(tun_rs::DeviceBuilder::new().ipv4(address, 30, None).mtu(1500).build_sync()?);
    let twin = device.clone();
    Ok((Box::new(move |buffer| device.recv(buffer)), Box::new(move |packet| twin.send(packet))))
}

#[cfg(not(target_os = "linux"))]
fn open(_: Ipv4Addr) -> io::Result<Ends> {
    Err(io::ErrorKind::Unsupported.into())
}
