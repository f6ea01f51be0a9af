//! Shows a reply, as dig does or as JSON.

use std::fmt;
use std::time::Duration;

use pqdns_metrics::Handshake;
use pqdns_transport::Address;
use pqdns_wire::text::rdata_text;
use pqdns_wire::{ExtendedError, Flags, Message, Rcode, Record};
use serde_json::{Value, json};

pub(crate) struct Report {
    pub(crate) reply: Message,
    pub(crate) server: Address,
    pub(crate) handshake: Option<Handshake>,
    pub(crate) size: usize,
    pub(crate) elapsed: Duration,
}

impl Report {
    fn sections(&self) -> [(&'static str, &[Record]); 3] {
        [
            ("answer", &self.reply.answer),
            ("authority", &self.reply.authority),
            ("additional", &self.reply.additional),
        ]
    }

    fn errors(&self) -> impl Iterator<Item = &ExtendedError> {
        self.reply.edns.iter().flat_map(|edns| &edns.errors)
    }

    pub(crate) fn to_json(&self) -> Value {
        let reply = &self.reply;
        let mut value = json!({
            "question": reply.question.as_ref().map(|q| json!({"name": q.name.to_string(), "type": q.rtype.to_string()})),
            "status": reply.rcode.to_string(),
            "flags": reply.flags.names().collect::<Vec<_>>(),
            "secure": reply.flags.has(Flags::AD),
            "extended_errors": self.errors().map(|error| json!({"code": error.code.0, "text": error.text})).collect::<Value>(),
            "server": self.server.to_string(),
            "transport": self.server.transport.label(),
            "size": self.size,
            "time_ms": milliseconds(self.elapsed),
            "tls": self.handshake.map(|handshake| json!({
                "group": handshake.group,
                "post_quantum": handshake.post_quantum,
                "signature": handshake.signature,
                "cipher": handshake.cipher,
                "handshake_ms": milliseconds(handshake.duration),
                "bytes_sent": handshake.bytes[0],
                "bytes_received": handshake.bytes[1],
            })),
        });
        for (section, records) in self.sections() {
            let record = |r: &Record| json!({"name": r.owner.to_string(), "type": r.rtype.to_string(), "ttl": r.ttl, "data": rdata_text(r)});
            value[section] = records.iter().map(record).collect();
        }
        value
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reply = &self.reply;
        writeln!(f, ";; status: {}, id: {}", reply.rcode, reply.id)?;
        writeln!(f, ";; flags: {}", reply.flags.names().collect::<Vec<_>>().join(" "))?;
        if matches!(reply.rcode, Rcode::NOERROR | Rcode::NXDOMAIN) {
            writeln!(
                f,
                ";; DNSSEC: {}",
                if reply.flags.has(Flags::AD) {
                    "secure, says the server"
                } else {
                    "not validated"
                }
            )?;
        }
        for error in self.errors() {
            // Quoting keeps a server's control characters away from the terminal.
            let text =
                if error.text.is_empty() { String::new() } else { format!(": {:?}", error.text) };
            writeln!(f, ";; EDE: {}{text}", error.code)?;
        }
        if let Some(question) = &reply.question {
            writeln!(
                f,
                "\n;; QUESTION SECTION:\n;{:<30} IN {}",
                question.name.to_string(),
                question.rtype
            )?;
        }
        for (section, records) in
            self.sections().into_iter().filter(|(_, records)| !records.is_empty())
        {
            writeln!(f, "\n;; {} SECTION:", section.to_uppercase())?;
            records.iter().try_for_each(|record| writeln!(f, "{record}"))?;
        }
        writeln!(
            f,
            "\n;; {} bytes from {} in {:.1} ms",
            self.size,
            self.server,
            milliseconds(self.elapsed)
        )?;
        let Some(handshake) = &self.handshake else { return Ok(()) };
        let Handshake { group, signature, cipher, duration, bytes: [sent, received], .. } =
            handshake;
        let kind = if handshake.post_quantum { "post-quantum" } else { "classical" };
        writeln!(f, ";; TLS: group {group} ({kind}), signature {signature}, cipher {cipher}")?;
        writeln!(
            f,
            ";; handshake: {:.1} ms, {sent} bytes sent, {received} received",
            milliseconds(*duration)
        )
    }
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
