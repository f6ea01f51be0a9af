//! `recvmmsg` and `sendmmsg`, with packet information on wildcard sockets.

use std::net::{IpAddr, SocketAddr, SocketAddrV6, UdpSocket};
use std::os::fd::AsRawFd;
use std::{io, mem, ptr};

use libc::{
    c_int, cmsghdr, in_pktinfo, in6_pktinfo, iovec, mmsghdr, msghdr, sockaddr_in, sockaddr_in6,
};

use crate::{BATCH_LEN, Local, Route, Slot};

#[repr(C)]
union Address {
    v4: sockaddr_in,
    v6: sockaddr_in6,
}

#[repr(C)]
union PacketInfo {
    v4: in_pktinfo,
    v6: in6_pktinfo,
}

/// The one control message that we ask for or send.
#[repr(C)]
struct Control {
    header: cmsghdr,
    info: PacketInfo,
}

// SAFETY: CMSG_LEN is arithmetic on its argument.
const CONTROL_HEADER_LEN: usize = unsafe { libc::CMSG_LEN(0) } as usize;
const _: () = assert!(mem::offset_of!(Control, info) == CONTROL_HEADER_LEN);

/// What one `mmsghdr` points to, other than the payload.
struct Envelope {
    address: Address,
    control: Control,
    payload: iovec,
}

fn blank() -> ([mmsghdr; BATCH_LEN], [Envelope; BATCH_LEN]) {
    // SAFETY: these hold only integers and raw pointers, for which zero is valid.
    unsafe { mem::zeroed() }
}

pub(crate) fn configure(socket: &UdpSocket) -> io::Result<()> {
    let local = socket.local_addr()?;
    // Forged ICMP must not make us fragment replies, which are never over 1232 bytes.
    if local.is_ipv4() {
        set_option(socket, libc::IPPROTO_IP, libc::IP_MTU_DISCOVER, libc::IP_PMTUDISC_OMIT).ok();
    }
    match local.ip() {
        address if !address.is_unspecified() => Ok(()),
        IpAddr::V4(_) => set_option(socket, libc::IPPROTO_IP, libc::IP_PKTINFO, 1),
        IpAddr::V6(_) => set_option(socket, libc::IPPROTO_IPV6, libc::IPV6_RECVPKTINFO, 1),
    }
}

fn set_option(socket: &UdpSocket, level: c_int, name: c_int, value: c_int) -> io::Result<()> {
    let pointer = (&raw const value).cast();
    let len = size_of::<c_int>() as _;
    // SAFETY: the pointer and length describe `value`, which outlives the call.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, pointer, len) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub(crate) fn receive(socket: &UdpSocket, slots: &mut [Slot]) -> io::Result<usize> {
    let (mut headers, mut envelopes) = blank();
    for ((header, envelope), slot) in headers.iter_mut().zip(&mut envelopes).zip(&mut *slots) {
        envelope.payload =
            iovec { iov_base: slot.request.as_mut_ptr().cast(), iov_len: slot.request.len() };
        envelope.attach(&mut header.msg_hdr, size_of::<Address>(), size_of::<Control>());
    }
    let wanted = slots.len().min(BATCH_LEN) as _;
    // SAFETY: the first `wanted` headers point to writable buffers of the lengths they state, and
    // none of those is moved or borrowed until the call returns.
    let result = unsafe {
        libc::recvmmsg(socket.as_raw_fd(), headers.as_mut_ptr(), wanted, 0, ptr::null_mut())
    };
    let count = usize::try_from(result).map_err(|_| io::Error::last_os_error())?;
    for ((header, envelope), slot) in headers[..count].iter().zip(&envelopes).zip(slots) {
        slot.len = header.msg_len as usize;
        slot.route = Route { peer: envelope.peer(), local: envelope.local() };
    }
    Ok(count)
}

pub(crate) fn send<'a>(socket: &UdpSocket, replies: impl Iterator<Item = (Route, &'a [u8])>) {
    let (mut headers, mut envelopes) = blank();
    let mut count = 0;
    for ((header, envelope), (route, reply)) in headers.iter_mut().zip(&mut envelopes).zip(replies)
    {
        envelope.payload =
            iovec { iov_base: reply.as_ptr().cast_mut().cast(), iov_len: reply.len() };
        let address_len = envelope.set_peer(route.peer);
        let control_len = route.local.map_or(0, |local| envelope.set_local(local, route.peer.ip()));
        envelope.attach(&mut header.msg_hdr, address_len, control_len);
        count += 1;
    }
    let mut next = 0;
    while next < count {
        let rest = &mut headers[next..count];
        // SAFETY: each header points to live buffers of the lengths it states. The kernel writes
        // only to the headers.
        let sent =
            unsafe { libc::sendmmsg(socket.as_raw_fd(), rest.as_mut_ptr(), rest.len() as _, 0) };
        // An error concerns the first datagram alone: skip it.
        next += sent.max(1) as usize;
    }
}

impl Envelope {
    fn attach(&mut self, header: &mut msghdr, address_len: usize, control_len: usize) {
        header.msg_name = (&raw mut self.address).cast();
        header.msg_namelen = address_len as _;
        header.msg_iov = &raw mut self.payload;
        header.msg_iovlen = 1;
        header.msg_control = (&raw mut self.control).cast();
        header.msg_controllen = control_len as _;
    }

    fn peer(&self) -> SocketAddr {
        // SAFETY: both variants are plain integers, and the union started as zeros.
        let (v4, v6) = unsafe { (self.address.v4, self.address.v6) };
        if c_int::from(v4.sin_family) == libc::AF_INET {
            return (v4.sin_addr.s_addr.to_ne_bytes(), u16::from_be(v4.sin_port)).into();
        }
        SocketAddrV6::new(
            v6.sin6_addr.s6_addr.into(),
            u16::from_be(v6.sin6_port),
            0,
            v6.sin6_scope_id,
        )
        .into()
    }

    fn local(&self) -> Option<Local> {
        // SAFETY: both variants are plain integers, and the union started as zeros.
        let (v4, v6) = unsafe { (self.control.info.v4, self.control.info.v6) };
        match (self.control.header.cmsg_level, self.control.header.cmsg_type) {
            (libc::IPPROTO_IP, libc::IP_PKTINFO) => Some(Local {
                address: v4.ipi_spec_dst.s_addr.to_ne_bytes().into(),
                interface: v4.ipi_ifindex as _,
            }),
            (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO) => Some(Local {
                address: v6.ipi6_addr.s6_addr.into(),
                interface: v6.ipi6_ifindex as _,
            }),
            _ => None,
        }
    }

    /// Returns the length of the address.
    fn set_peer(&mut self, peer: SocketAddr) -> usize {
        match peer {
            SocketAddr::V4(peer) => {
                self.address.v4.sin_family = libc::AF_INET as _;
                self.address.v4.sin_port = peer.port().to_be();
                self.address.v4.sin_addr.s_addr = u32::from_ne_bytes(peer.ip().octets());
                size_of::<sockaddr_in>()
            }
            SocketAddr::V6(peer) => {
                self.address.v6.sin6_family = libc::AF_INET6 as _;
                self.address.v6.sin6_port = peer.port().to_be();
                self.address.v6.sin6_addr.s6_addr = peer.ip().octets();
                self.address.v6.sin6_scope_id = peer.scope_id();
                size_of::<sockaddr_in6>()
            }
        }
    }

    /// Returns the length of the control message. The interface is left to the routing table,
    /// unless either end is link-local, of which that knows nothing.
    fn set_local(&mut self, local: Local, peer: IpAddr) -> usize {
        let is_on_one_link = is_link_local(local.address) || is_link_local(peer);
        let interface = if is_on_one_link { local.interface } else { 0 };
        let (level, kind, info_len) = match local.address {
            IpAddr::V4(local) => {
                self.control.info.v4.ipi_ifindex = interface as _;
                self.control.info.v4.ipi_spec_dst.s_addr = u32::from_ne_bytes(local.octets());
                (libc::IPPROTO_IP, libc::IP_PKTINFO, size_of::<in_pktinfo>())
            }
            IpAddr::V6(local) => {
                self.control.info.v6.ipi6_ifindex = interface as _;
                self.control.info.v6.ipi6_addr.s6_addr = local.octets();
                (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO, size_of::<in6_pktinfo>())
            }
        };
        let header = &mut self.control.header;
        (header.cmsg_level, header.cmsg_type) = (level, kind);
        header.cmsg_len = (CONTROL_HEADER_LEN + info_len) as _;
        CONTROL_HEADER_LEN + info_len
    }
}

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_link_local(),
        IpAddr::V6(v6) => v6.is_unicast_link_local(),
    }
}
