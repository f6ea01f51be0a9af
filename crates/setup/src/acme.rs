//! `[acme]`.

use std::path::{self, Path};
use std::time::Duration;

use pqdns_acme::{Proof, Settings};
use pqdns_config::values::Text;
use pqdns_config::{ConfigError, tables};

use crate::loader::{Loader, Unusable};
use crate::network::DNS_PORT;

impl Loader<'_> {
    pub(crate) fn acme(&self) -> Result<Option<Settings>, ConfigError> {
        let Some(table) = &self.settings.acme else { return Ok(None) };
        let mut names = Vec::new();
        for name in Text::all(&table.names) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let mut settings =
            Settings::new(names, table.directory.as_str().into(), self.proof(table)?);
        settings.contact = table
            .contact
            .as_ref()
            .map(|contact| contact.trim().trim_start_matches("mailto:").into());
        settings.roots = table.ca.as_deref().map(|ca| self.roots("acme", Some(ca))).transpose()?;
        settings.propagation = Duration::from_secs(table.propagation.get().into());
        Ok(Some(settings))
    }

    fn proof(&self, table: &tables::Acme) -> Result<Proof, ConfigError> {
        if let Some((server, key_file)) = table.server.as_ref().zip(table.key_file.as_ref()) {
            let key = self.read("acme.key_file", key_file)?.parse();
            let key = key.map_err(|error| self.invalid("acme.key_file", error))?;
            return Ok(Proof::Update((server.host, server.port.unwrap_or(DNS_PORT)).into(), key));
        }
        let Some(command) = &table.command else { return Ok(Proof::Listener) };
        // Absolute, so that it is never looked for in PATH.
        let program = self.document.resolve(command);
        match path::absolute(&program) {
            Ok(program) if is_program(&program) => Ok(Proof::Command(program)),
            _ => Err(self.invalid("acme.command", Unusable::NotAProgram(program))),
        }
    }
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&found) & 0o111 == 0 {
            return false;
        }
        found.is_file()
    })
}
