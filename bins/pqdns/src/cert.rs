//! `pqdns cert`.

use std::error::Error;
use std::net::IpAddr;
use std::path::PathBuf;

use pqdns_config::Document;
use pqdns_server::Config;
use pqdns_setup::{OwnNames, ProfileOptions, Setup};
use pqdns_tls::{Certificate, CertificateName, Description, Files, Issued, KeyAlgorithm, LocalCa};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a key and a certificate under the local CA, which is made too if there is none
    Make {
        /// The host names and addresses that it is for
        #[arg(required = true)]
        names: Vec<CertificateName>,

        /// Such as ecdsa-p256, ed25519, rsa, ml-dsa-44, falcon-512 or p256-ml-dsa-44. A wrong name
        /// lists them all
        #[arg(long, default_value = "ecdsa-p256")]
        algorithm: KeyAlgorithm,

        /// Sign it with its own key, and not with the CA's. Clients then name it as their CA
        #[arg(long)]
        self_signed: bool,

        /// Where to write the chain
        #[arg(long, value_name = "FILE", default_value = "chain.pem")]
        certificate: PathBuf,

        /// Where to write the key
        #[arg(long, value_name = "FILE", default_value = "key.pem")]
        key: PathBuf,

        /// Replace those files if they exist
        #[arg(long)]
        force: bool,

        #[command(flatten)]
        place: Place,
    },

    /// Describe the certificates in a PEM file
    Inspect {
        /// The file
        certificate: PathBuf,

        /// Also check that this key belongs to it, as pqdnsd would
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
    },

    /// Print the local CA's certificate, for clients to trust
    ExportCa {
        /// The ML-DSA root in place of the ECDSA one. Few clients can use it yet
        #[arg(long)]
        post_quantum: bool,

        #[command(flatten)]
        place: Place,
    },

    /// Print a configuration profile for iPhones, iPads and Macs, with the local CA if they need
    /// it. Save it as a file that ends in .mobileconfig
    Profile(Profile),
}

#[derive(clap::Args)]
pub(crate) struct Profile {
    /// The name that devices ask for [default: the first of the resolver's certificate]
    #[arg(long)]
    name: Option<CertificateName>,

    /// Where they connect. May be given more than once [default: this host's addresses]
    #[arg(long)]
    address: Vec<IpAddr>,

    /// Use DNS over TLS, and not over HTTPS
    #[arg(long)]
    dot: bool,

    /// Apply it on this Wi-Fi network. May be given more than once [default: on any network whose
    /// DNS server is this host]
    #[arg(long, value_name = "SSID")]
    wifi: Vec<String>,

    /// Apply it on every network, for a resolver that the Internet can reach
    #[arg(long, conflicts_with = "wifi")]
    everywhere: bool,

    #[command(flatten)]
    place: Place,
}

/// Which resolver's CA is meant.
#[derive(clap::Args)]
pub(crate) struct Place {
    /// The configuration of the pqdnsd whose CA to use
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Place {
    fn folder(&self) -> Result<PathBuf, Box<dyn Error>> {
        Ok(Config::load_tls_folder(self.config.as_deref())?
            .ok_or("there is no state folder; set [server] state_dir")?)
    }

    fn or_installed(self) -> Self {
        let has_own = || Self { config: None }.folder().is_ok_and(|folder| folder.exists());
        Self { config: crate::or_installed(self.config, has_own) }
    }

    /// The CA, which is made for `names` and the resolver's own if there is none.
    fn authority_for(&self, names: &[CertificateName]) -> Result<LocalCa, Box<dyn Error>> {
        let settings = Document::read(self.config.as_deref())?.parse()?;
        let scope = [names, &OwnNames::of(&settings).scope()].concat();
        let folder = self.folder()?;
        let authority = LocalCa::open_or_create_for(&folder, &scope)?;
        match names.iter().find(|name| !authority.permits(name)) {
            None => Ok(authority),
            Some(name) => Err(format!(
                "the local CA was exported without {name}, so it may not issue for it. Use \
                 --self-signed, or remove {} and give each device the CA again",
                folder.join("exported").display()
            )
            .into()),
        }
    }
}

pub(crate) fn run(command: Command) -> Result<String, Box<dyn Error>> {
    match command {
        Command::Make { names, algorithm, self_signed, certificate, key, force, place } => {
            if let Some(existing) =
                [&certificate, &key].into_iter().find(|path| !force && path.exists())
            {
                return Err(format!("{} exists; --force replaces it", existing.display()).into());
            }
            let files = Files { certificate, key };
            let issued = match self_signed {
                true => Issued::self_signed(algorithm, &names)?,
                false => place.authority_for(&names)?.issue(algorithm, &names)?,
            };
            let description = issued.write(&files)?.description().to_string();
            Ok(format!(
                "Wrote {} and {}.\n\n{description}",
                files.certificate.display(),
                files.key.display()
            ))
        }
        Command::Inspect { certificate, key } => {
            let mut parts: Vec<_> =
                Description::read(&certificate)?.iter().map(Description::to_string).collect();
            if let Some(key) = key {
                Certificate::load(&Files { certificate, key })?;
                parts.push("The key belongs to the certificate.\n".into());
            }
            Ok(parts.join("\n"))
        }
        Command::ExportCa { post_quantum, place } => {
            let place = place.or_installed();
            let advice = "pqdnsd makes the CA at its first start. Run this as its user or as \
                          root, with its --config";
            let authority =
                LocalCa::open(&place.folder()?).map_err(|error| format!("{error}. {advice}"))?;
            if let Err(error) = authority.mark_exported() {
                crate::say(&format!("{error}. A later change of names may change the CA."));
            }
            Ok(authority.root(post_quantum).to_owned())
        }
        Command::Profile(profile) => {
            let mut options = ProfileOptions::default();
            options.name = profile.name;
            options.addresses = profile.address;
            options.prefers_tls = profile.dot;
            options.wifi = profile.wifi;
            options.is_everywhere = profile.everywhere;
            let setup = Setup::load(profile.place.or_installed().config.as_deref())?;
            Ok(String::from_utf8(setup.apple_profile(&options)?)?)
        }
    }
}
