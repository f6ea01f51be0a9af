//! Which proxy a download goes through.

use std::{fmt, io};

use hyper::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use url::{Position, Url};

/// The proxies for downloads, and the hosts that are reached without them.
#[derive(Clone, Default)]
pub struct WebProxy {
    http: Option<Result<Url, BadProxy>>,
    https: Option<Result<Url, BadProxy>>,
    /// In the form of `no_proxy`.
    exempt: String,
}

/// A setting that names no usable proxy. Its value is not repeated, since it may hold a password.
#[derive(Clone, Debug, thiserror::Error)]
#[error("`{setting}` is not the URL of an HTTP or HTTPS proxy, such as \"http://proxy.lan:3128\"")]
pub struct BadProxy {
    setting: &'static str,
}

impl WebProxy {
    /// Every server is reached directly.
    pub fn none() -> Self {
        Self::default()
    }

    /// As `http_proxy`, `https_proxy` and `no_proxy` say, in either case. A bad one fails the
    /// downloads that would use it.
    pub fn from_environment() -> Self {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    /// One proxy for all hosts but those in `no_proxy`.
    pub fn at(url: &str) -> Result<Self, BadProxy> {
        let proxy = Some(Ok(parse(url, "proxy")?));
        Ok(Self { http: proxy.clone(), https: proxy, ..Self::from_environment() })
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let value = |name: &str| {
            let both = [variable(name), variable(&name.to_uppercase())];
            both.into_iter().flatten().find(|value| !value.trim().is_empty())
        };
        let proxy = |name| value(name).map(|url| parse(&url, name));
        Self {
            http: proxy("http_proxy"),
            https: proxy("https_proxy"),
            exempt: value("no_proxy").unwrap_or_default(),
        }
    }

    pub(super) fn for_url(&self, url: &Url) -> io::Result<Option<Intercept>> {
        let proxy = if url.scheme() == "https" { &self.https } else { &self.http };
        let Some(proxy) = proxy else { return Ok(None) };
        let host = &url[Position::BeforeHost..Position::AfterHost];
        let server: Uri = format!("http://{host}").parse().map_err(io::Error::other)?;
        // The matcher takes `*` for every name, but not for every address.
        let exempt = if self.exempt.trim() == "*" { "*,0.0.0.0/0,::/0" } else { &self.exempt };
        let through = |proxy: &str| Matcher::builder().all(proxy).no(exempt).build();
        match proxy {
            Ok(proxy) => Ok(through(proxy.as_str()).intercept(&server)),
            Err(_) if through("any").intercept(&server).is_none() => Ok(None),
            Err(error) => Err(io::Error::other(error.clone())),
        }
    }
}

/// The matcher would pass over a bad URL in silence, and the download would go around the proxy.
fn parse(text: &str, setting: &'static str) -> Result<Url, BadProxy> {
    let text = text.trim();
    let scheme = if text.contains("://") { "" } else { "http://" };
    let is_usable = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            // More follows the host if a password has a `/`, `?` or `#` that is not escaped.
            && url[Position::BeforePath..] == *"/"
            && url.as_str().parse::<Uri>().is_ok()
    };
    Url::parse(&format!("{scheme}{text}")).ok().filter(is_usable).ok_or(BadProxy { setting })
}

/// Shows no credentials.
impl fmt::Debug for WebProxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WebProxy").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(variables: &[(&str, &str)], url: &str) -> String {
        let proxy = WebProxy::from_variables(|wanted| {
            variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.to_string())
        });
        match proxy.for_url(&url.parse().unwrap()) {
            Ok(Some(proxy)) => proxy.uri().to_string(),
            Ok(None) => "direct".into(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn variables_in_either_case_choose_the_proxy_by_scheme_and_host() {
        let variables = [
            ("http_proxy", "plain.lan:8080"),
            ("https_proxy", ""),
            ("HTTPS_PROXY", "http://ann:p@ss@secure.lan:3128"),
            ("NO_PROXY", ".home.example, 10.0.0.0/8"),
        ];
        assert_eq!(route(&variables, "http://a.example/x"), "http://plain.lan:8080/");
        assert_eq!(route(&variables, "https://a.example/x"), "http://secure.lan:3128/");
        assert_eq!(route(&variables, "https://nas.home.example/x"), "direct");
        assert_eq!(route(&variables, "http://10.1.2.3:81/x"), "direct");
        assert_eq!(route(&[variables[0], ("no_proxy", "*")], "http://[fd00::1]/"), "direct");
    }

    #[test]
    fn a_bad_proxy_is_not_bypassed_and_its_password_is_not_shown() {
        for bad in ["socks5://ann:secret@proxy.lan", "http://ann:12/secret@proxy.lan"] {
            let variables = [("https_proxy", bad), ("no_proxy", "nas.lan")];
            let error = route(&variables, "https://a.example/");
            assert!(error.starts_with("`https_proxy` is not") && !error.contains("secret"));
            assert_eq!(route(&variables, "https://nas.lan/"), "direct");
        }
    }
}
