//! The signature schemes of certificates. A row gives one alone, and may give one joined with
//! ECDSA.

use std::sync::LazyLock;

use ::slh_dsa::{Sha2_128f, Sha2_128s, Sha2_192f, Sha2_192s, Sha2_256f, Sha2_256s};

use super::Scheme;
use crate::Standing::{Experimental, Standard};
use crate::standing::{Built, with_feature};
use crate::{Backend, Class, Standing, aws, curve, falcon, rsa, slh_dsa};

macro_rules! kpqc {
    ($algorithm:ident) => {
        with_feature!("kpqc", crate::korean::backend!($algorithm))
    };
}

/// A TLS code point and an OID.
type Numbers = (u16, &'static str);

/// The name, the NIST level or the nearest classical strength, and the numbers alone and as a
/// hybrid.
type Row = (&'static str, u8, Numbers, Option<Numbers>, Standing, Built<Backend>);

const CLASSICAL_ROWS: usize = 5;

#[rustfmt::skip]
fn rows() -> [Row; 27] {[
    ("rsa", 1, (0x0804, "1.2.840.113549.1.1.11"), None, Standard, Ok(rsa::SHA256)),
    ("ed25519", 1, (0x0807, "1.3.101.112"), None, Standard, Ok(aws::ED25519)),
    ("ecdsa-p256", 1, (0x0403, "1.2.840.10045.4.3.2"), None, Standard, Ok(curve::P256.ecdsa)),
    ("ecdsa-p384", 3, (0x0503, "1.2.840.10045.4.3.3"), None, Standard, Ok(curve::P384.ecdsa)),
    ("ecdsa-p521", 5, (0x0603, "1.2.840.10045.4.3.4"), None, Standard, Ok(curve::P521.ecdsa)),
    ("ml-dsa-44", 2, (0x0904, "2.16.840.1.101.3.4.3.17"), Some((0xff06, "1.3.9999.7.5")), Standard, Ok(aws::ML_DSA_44)),
    ("ml-dsa-65", 3, (0x0905, "2.16.840.1.101.3.4.3.18"), Some((0xff08, "1.3.9999.7.7")), Standard, Ok(aws::ML_DSA_65)),
    ("ml-dsa-87", 5, (0x0906, "2.16.840.1.101.3.4.3.19"), Some((0xff09, "1.3.9999.7.8")), Standard, Ok(aws::ML_DSA_87)),
    ("slh-dsa-sha2-128s", 1, (0x0911, "2.16.840.1.101.3.4.3.20"), None, Standard, Ok(slh_dsa::backend::<Sha2_128s>())),
    ("slh-dsa-sha2-128f", 1, (0x0912, "2.16.840.1.101.3.4.3.21"), None, Standard, Ok(slh_dsa::backend::<Sha2_128f>())),
    ("slh-dsa-sha2-192s", 3, (0x0913, "2.16.840.1.101.3.4.3.22"), None, Standard, Ok(slh_dsa::backend::<Sha2_192s>())),
    ("slh-dsa-sha2-192f", 3, (0x0914, "2.16.840.1.101.3.4.3.23"), None, Standard, Ok(slh_dsa::backend::<Sha2_192f>())),
    ("slh-dsa-sha2-256s", 5, (0x0915, "2.16.840.1.101.3.4.3.24"), None, Standard, Ok(slh_dsa::backend::<Sha2_256s>())),
    ("slh-dsa-sha2-256f", 5, (0x0916, "2.16.840.1.101.3.4.3.25"), None, Standard, Ok(slh_dsa::backend::<Sha2_256f>())),
    ("falcon-512", 1, (0xfed7, "1.3.9999.3.11"), Some((0xfed8, "1.3.9999.3.12")), Experimental, Ok(falcon::unpadded::<9>())),
    ("falcon-1024", 5, (0xfeda, "1.3.9999.3.14"), Some((0xfedb, "1.3.9999.3.15")), Experimental, Ok(falcon::unpadded::<10>())),
    ("falcon-padded-512", 1, (0xfedc, "1.3.9999.3.16"), None, Experimental, Ok(falcon::backend::<9>())),
    ("falcon-padded-1024", 5, (0xfedf, "1.3.9999.3.19"), None, Experimental, Ok(falcon::backend::<10>())),
    ("haetae-2", 2, (65101, "1.3.9999.14.1.1"), Some((65102, "1.3.9999.14.1.2")), Experimental, kpqc!(haetae2)),
    ("haetae-3", 3, (65104, "1.3.9999.14.2.1"), Some((65105, "1.3.9999.14.2.2")), Experimental, kpqc!(haetae3)),
    ("haetae-5", 5, (65107, "1.3.9999.14.3.1"), Some((65108, "1.3.9999.14.3.2")), Experimental, kpqc!(haetae5)),
    ("aimer-128s", 1, (65073, "1.3.9999.11.1.1"), Some((65074, "1.3.9999.11.1.2")), Experimental, kpqc!(aimer128s)),
    ("aimer-128f", 1, (65110, "1.3.9999.11.1.3"), None, Experimental, kpqc!(aimer128f)),
    ("aimer-192s", 3, (65076, "1.3.9999.11.2.1"), Some((65077, "1.3.9999.11.2.2")), Experimental, kpqc!(aimer192s)),
    ("aimer-192f", 3, (65112, "1.3.9999.11.2.3"), None, Experimental, kpqc!(aimer192f)),
    ("aimer-256s", 5, (65079, "1.3.9999.11.3.1"), Some((65080, "1.3.9999.11.3.2")), Experimental, kpqc!(aimer256s)),
    ("aimer-256f", 5, (65114, "1.3.9999.11.3.3"), None, Experimental, kpqc!(aimer256f)),
]}

pub(super) static TABLE: LazyLock<Vec<Scheme>> = LazyLock::new(|| {
    let mut table = Vec::new();
    for (index, (name, level, (code, oid), hybrid, standing, backend)) in
        rows().into_iter().enumerate()
    {
        let class = if index < CLASSICAL_ROWS { Class::Classical } else { Class::PostQuantum };
        table.push(Scheme { name: name.into(), level, code, oid, class, standing, backend });
        table.extend(hybrid.map(|(code, oid)| Scheme {
            name: format!("{}-{name}", curve::for_level(level).name),
            level,
            code,
            oid,
            class: Class::Hybrid,
            standing: Experimental,
            backend,
        }));
    }
    table
});
