//! `[admin]` and `[query_log]`.

use std::path::PathBuf;

use pqdns_journal::{DnstapTarget, Rotation};
use pqdns_wire::Name;
use toml::Spanned;

use super::values::unwrap_all;
use super::{ConfigError, Source, schema};
use crate::admin::parse_token;

/// Who may use the admin port.
#[derive(Debug)]
pub(crate) struct Admin {
    pub(crate) token: Option<String>,
    /// The names under which it may be reached, beside its addresses.
    pub(crate) hosts: Vec<Name>,
}

impl Source<'_> {
    pub(super) fn admin(&self, table: schema::Admin) -> Result<Admin, ConfigError> {
        let token = table.token_file.map(|path| self.read(&path, parse_token)).transpose()?;
        Ok(Admin { token, hosts: unwrap_all(table.hosts) })
    }

    pub(super) fn journal(
        &self,
        table: schema::QueryLog,
    ) -> Result<pqdns_journal::Settings, ConfigError> {
        let default = Rotation::default();
        let file = table.file.map(|path| self.file_to_write(path)).transpose()?;
        let dnstap = table.dnstap.map(|target| self.dnstap(target, file.as_ref())).transpose()?;
        let rotation = Rotation {
            size: table.size.map_or(default.size, |size| size.0.0 as u64),
            keep: table.keep.unwrap_or(default.keep),
        };
        Ok(pqdns_journal::Settings { file, dnstap, rotation, hide_clients: table.hide_clients })
    }

    fn dnstap(
        &self,
        target: Spanned<String>,
        query_log: Option<&PathBuf>,
    ) -> Result<DnstapTarget, ConfigError> {
        let invalid = |cause| self.invalid_at(target.span().start, cause);
        match target.get_ref().trim().split_once(':') {
            Some((scheme, path)) if scheme.eq_ignore_ascii_case("unix") => {
                Ok(DnstapTarget::Unix(self.resolve(path.as_ref())))
            }
            Some((scheme, address)) if scheme.eq_ignore_ascii_case("tcp") => {
                let address = address.trim_start_matches('/').parse();
                address
                    .map(DnstapTarget::Tcp)
                    .map_err(|_| invalid("a collector is written as in \"tcp://127.0.0.1:6000\""))
            }
            _ => match self.file_to_write(target.clone())? {
                path if Some(&path) == query_log => {
                    Err(invalid("`file` and `dnstap` name the same file"))
                }
                path => Ok(DnstapTarget::File(path)),
            },
        }
    }

    fn file_to_write(&self, named: Spanned<String>) -> Result<PathBuf, ConfigError> {
        let path = self.resolve(named.get_ref().as_ref());
        let has_folder =
            path.parent().is_some_and(|folder| folder.as_os_str().is_empty() || folder.is_dir());
        if has_folder && !path.is_dir() && !named.get_ref().is_empty() {
            return Ok(path);
        }
        Err(self.invalid_at(
            named.span().start,
            format!("{} is not a file in a folder that exists", path.display()),
        ))
    }
}
