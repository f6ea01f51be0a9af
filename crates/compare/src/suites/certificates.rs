//! The size of a certificate of each algorithm.

use pqdns_tls::{Issued, KeyAlgorithm};

use crate::Result;
use crate::Suite::Certificates;
use crate::ends::HOST;
use crate::report::{Topic, Value};
use crate::session::Session;

const SIZES: Topic = Topic {
    suite: Certificates,
    title: "Certificates",
    about: "A server's certificate for one name, in DER, with its key and its signature of the same algorithm.",
    charts: &["size"],
};

pub(super) fn run(session: &mut Session) -> Result<()> {
    let algorithms = match &session.plan.certificates[..] {
        [] => session.built(KeyAlgorithm::table()),
        named => named.into(),
    };
    let names = [HOST.parse()?];
    session.each(
        Certificates,
        &algorithms,
        |algorithm| algorithm.name().into(),
        |session, &algorithm| {
            let size = Value::bytes("size", Issued::self_signed(algorithm, &names)?.size());
            session.report.add(
                &SIZES,
                "der",
                (algorithm.name(), algorithm.scheme().class),
                vec![size],
            );
            Ok(())
        },
    );
    Ok(())
}
