//! Opens and closes listeners, at a start and at a reload.

mod loops;

use std::net::SocketAddr;
use std::time::{Duration, Instant};
use std::{io, thread};

use pqdns_config::tables::{Endpoint, Listen, Service};
use pqdns_host::{Inherited, Sockets};
use pqdns_setup::Setup;

use crate::StartError;
pub(crate) use loops::{Context, Loops};
use loops::{Listener, TICK};

/// A closed QUIC endpoint keeps its port while its connections drain.
const QUIC_DRAIN: Duration = Duration::from_secs(3);

/// The sockets of one listener, which nothing reads yet.
pub(crate) struct Bound {
    endpoint: Endpoint,
    sockets: Sockets,
}

/// A listener that cannot have its address.
pub(crate) struct BindError {
    pub(crate) endpoint: Endpoint,
    pub(crate) source: io::Error,
}

impl From<BindError> for StartError {
    fn from(BindError { endpoint, source }: BindError) -> Self {
        let setting = format!("[listen] {}", endpoint.service.key());
        Self::Bind { setting, address: endpoint.address, source }
    }
}

/// All that a start needs privileges for.
pub(crate) fn bind_all(setup: &Setup, mut inherited: Inherited) -> Result<Vec<Bound>, BindError> {
    let endpoints = setup.settings.listen.endpoints();
    let all = endpoints.map(|endpoint| bind(endpoint, setup.threads(), &mut inherited));
    let all = all.collect::<Result<_, _>>()?;
    inherited.close_the_rest();
    Ok(all)
}

/// One socket of each kind for each worker. A QUIC address has a single one, so that a client may
/// change its own address.
fn bind(endpoint: Endpoint, workers: usize, inherited: &mut Inherited) -> Result<Bound, BindError> {
    let (udp, tcp) = match endpoint.service {
        Service::Admin => (0, 1),
        Service::Dot => (0, workers),
        Service::Doh => (1, workers),
        Service::Doq => (1, 0),
        Service::Dns => (workers, workers),
    };
    match inherited.take_or_bind(endpoint.address, udp, tcp) {
        Ok(sockets) => Ok(Bound { endpoint, sockets }),
        Err(source) => Err(BindError { endpoint, source }),
    }
}

pub(crate) struct Listeners {
    loops: Loops,
    open: Vec<Listener>,
    /// Until [`Self::serve`].
    waiting: Vec<Bound>,
}

impl Listeners {
    pub(crate) fn new(loops: Loops, waiting: Vec<Bound>) -> Self {
        Self { loops, open: Vec::new(), waiting }
    }

    /// Each listener's key in `[listen]`, and its address with the port that it really has.
    pub(crate) fn addresses(&self) -> Vec<(&'static str, SocketAddr)> {
        let open = self.open.iter().map(|listener| (listener.endpoint, listener.address));
        let waiting = self.waiting.iter().map(|bound| (bound.endpoint, bound.sockets.address));
        open.chain(waiting).map(|(endpoint, address)| (endpoint.service.key(), address)).collect()
    }

    /// Binds what `wanted` adds, and closes what it leaves out. After an error, the listeners are
    /// those that they were. Either way [`Self::serve`] must follow.
    pub(crate) fn change_to(&mut self, wanted: &Listen) -> Result<(), BindError> {
        let mut added: Vec<_> = wanted.endpoints().collect();
        let is_left_out = |listener: &mut Listener| {
            let place = added.iter().position(|&endpoint| endpoint == listener.endpoint);
            place.map(|place| added.remove(place)).is_none()
        };
        let mut left_out: Vec<_> = self.open.extract_if(.., is_left_out).collect();
        let result = self.bind_in_place_of(&added, &mut left_out);
        match result {
            Ok(()) => left_out.into_iter().for_each(Listener::close),
            Err(_) => self.open.append(&mut left_out),
        }
        result
    }

    /// A listener of `left_out` is closed only if its port is needed, and only once all else has
    /// worked.
    fn bind_in_place_of(
        &mut self,
        added: &[Endpoint],
        left_out: &mut Vec<Listener>,
    ) -> Result<(), BindError> {
        let mut bound = Vec::new();
        let mut blocked = Vec::new();
        for &endpoint in added {
            let is_ours = left_out.iter().any(|listener| listener.is_in_the_way_of(&endpoint));
            match self.bind_within(Duration::ZERO, endpoint) {
                Ok(sockets) => bound.push(sockets),
                // The system checks privileges first, so this also shows that we could go back.
                Err(error) if is_ours && is_busy(&error) => blocked.push(endpoint),
                Err(error) => return Err(error),
            }
        }
        let is_in_the_way =
            |listener: &mut Listener| blocked.iter().any(|new| listener.is_in_the_way_of(new));
        let mut closed = Vec::new();
        for listener in left_out.extract_if(.., is_in_the_way) {
            closed.push((listener.endpoint, listener.address));
            listener.close();
        }
        let has_quic =
            |(old, _): &(Endpoint, _)| matches!(old.service, Service::Doh | Service::Doq);
        let patience = if closed.iter().any(has_quic) { QUIC_DRAIN } else { 10 * TICK };
        match blocked.into_iter().map(|endpoint| self.bind_within(patience, endpoint)).collect() {
            Ok(unblocked) => self.waiting.extend([bound, unblocked].into_iter().flatten()),
            Err(error) => {
                closed.into_iter().for_each(|(endpoint, address)| self.reopen(endpoint, address));
                return Err(error);
            }
        }
        Ok(())
    }

    fn reopen(&mut self, endpoint: Endpoint, address: SocketAddr) {
        match self.bind_within(QUIC_DRAIN, endpoint.at(address)) {
            Ok(Bound { sockets, .. }) => self.waiting.push(Bound { endpoint, sockets }),
            Err(error) => {
                tracing::error!(
                    error = %StartError::from(error),
                    "a listener is lost until the next reload"
                )
            }
        }
    }

    /// Tries again while the port is busy.
    fn bind_within(&self, patience: Duration, endpoint: Endpoint) -> Result<Bound, BindError> {
        let deadline = Instant::now() + patience;
        loop {
            match bind(endpoint, self.loops.workers(), &mut Inherited::default()) {
                Err(error) if is_busy(&error) && Instant::now() < deadline => thread::sleep(TICK),
                result => return result,
            }
        }
    }

    /// Gives those that are open what `context` changes.
    pub(crate) fn apply(&self, context: &Context) {
        self.open.iter().for_each(|listener| listener.apply(context));
    }

    /// Starts those that are waiting.
    pub(crate) fn serve(&mut self, context: &Context) {
        self.loops.apply(context);
        for bound in self.waiting.drain(..) {
            let listener = self.loops.start(bound, context);
            let key = listener.endpoint.service.key();
            tracing::info!(listener = %key, address = %listener.address, "listening");
            self.open.push(listener);
        }
    }

    pub(crate) fn close_quic_connections(&self) {
        self.open.iter().for_each(Listener::close_quic_connections);
    }
}

fn is_busy(error: &BindError) -> bool {
    error.source.kind() == io::ErrorKind::AddrInUse
}
