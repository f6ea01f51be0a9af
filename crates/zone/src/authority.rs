//! Answers from a zone (RFC 1034 section 4.3.2, RFC 4035 section 3.1). Aliases are not followed.

use pqdns_dnssec::records::nsec3_hash;
use pqdns_wire::{Flags, Message, Name, Question, Rcode, RrSet, RrType};

use crate::{Denial, Zone};

struct Responder<'a> {
    zone: &'a Zone,
    reply: Message,
    dnssec_ok: bool,
}

impl Zone {
    /// The reply to `query`.
    pub fn answer(&self, query: &Message) -> Message {
        let Some(question) =
            query.question.as_ref().filter(|question| question.name.is_within(&self.origin))
        else {
            return query.reply(Rcode::REFUSED);
        };
        let dnssec_ok = query.edns.as_ref().is_some_and(|edns| edns.dnssec_ok);
        let mut responder = Responder { zone: self, reply: query.reply(Rcode::NOERROR), dnssec_ok };
        match self.cut(&question.authority_name()) {
            Some(ns) => responder.refer(ns),
            None => responder.answer(question),
        }
        responder.reply
    }

    /// The NSEC or NSEC3 record that matches or covers `name`, and whether it matches.
    fn denial_record(&self, name: &Name) -> Option<(&RrSet, bool)> {
        match self.denial? {
            Denial::Nsec => {
                let nsec = self
                    .nodes
                    .range(..=name)
                    .rev()
                    .find_map(|(name, _)| self.get(name, RrType::NSEC))?;
                Some((nsec, self.exists(name)))
            }
            Denial::Nsec3 { iterations, .. } => {
                let hash = nsec3_hash(name, &[], iterations);
                let before = self.hashed.range(..=hash.clone()).next_back();
                before.or(self.hashed.last_key_value()).map(|(found, set)| (set, *found == hash))
            }
        }
    }
}

impl Responder<'_> {
    fn refer(&mut self, ns: &RrSet) {
        self.add_authority(ns);
        match self.zone.get(&ns.owner, RrType::DS) {
            Some(ds) if self.dnssec_ok => self.add_authority(ds),
            _ => self.prove_from(&ns.owner),
        }
        let glue = ns
            .targets()
            .flat_map(|name| [RrType::A, RrType::AAAA].map(|rtype| self.zone.get(&name, rtype)));
        self.reply.additional.extend(glue.flatten().flat_map(|set| set.records(false)));
    }

    fn answer(&mut self, Question { name, rtype }: &Question) {
        let zone = self.zone;
        self.reply.flags = self.reply.flags | Flags::AA;
        if let Some(dname) =
            name.ancestry().skip(1).find_map(|above| zone.get(&above, RrType::DNAME))
        {
            return self.reply.answer.extend(dname.records(self.dnssec_ok));
        }
        let encloser = name.ancestry().find(|name| zone.exists(name)).unwrap_or_else(Name::root);
        let source =
            encloser.child(b"*").ok().filter(|_| encloser != *name).unwrap_or_else(|| name.clone());
        let wanted =
            |set: &&RrSet| [*rtype, RrType::CNAME].contains(&set.rtype) || *rtype == RrType::ANY;
        for set in zone.nodes.get(&source).into_iter().flatten().filter(wanted) {
            self.reply
                .answer
                .extend(RrSet { owner: name.clone(), ..set.clone() }.records(self.dnssec_ok));
        }
        if *rtype == RrType::RRSIG {
            let all = zone.nodes.get(name).into_iter().flatten().flat_map(|set| set.records(true));
            self.reply.answer.extend(all.filter(|record| record.rtype == RrType::RRSIG));
        }
        if self.reply.answer.is_empty() {
            self.reply.rcode = if zone.exists(&source) { Rcode::NOERROR } else { Rcode::NXDOMAIN };
            zone.get(&zone.origin, RrType::SOA).into_iter().for_each(|soa| self.add_authority(soa));
            self.prove_from(&source);
        }
        if source != *name {
            self.prove_from(name);
        }
    }

    /// Adds the denial records of `name` and of its ancestors, up to the first that has its own.
    fn prove_from(&mut self, name: &Name) {
        let zone = self.zone;
        let mut below = None;
        for (set, matches) in name.ancestry().map_while(|name| zone.denial_record(&name)) {
            if matches && self.dnssec_ok {
                // NSEC shows the closest encloser by the gap alone.
                let needed = below.is_none() || set.rtype == RrType::NSEC3;
                return below
                    .into_iter()
                    .chain(needed.then_some(set))
                    .for_each(|set| self.add_authority(set));
            }
            below = Some(set);
        }
    }

    fn add_authority(&mut self, set: &RrSet) {
        if !self
            .reply
            .authority
            .iter()
            .any(|record| (&record.owner, record.rtype) == (&set.owner, set.rtype))
        {
            self.reply.authority.extend(set.records(self.dnssec_ok));
        }
    }
}
