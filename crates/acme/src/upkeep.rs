//! Orders a certificate whenever one is due.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use instant_acme::{Account, NewAccount};
use pqdns_wire::text::timestamp;
use tokio::time::{Instant, sleep};

use crate::client::Client;
use crate::error::AcmeError;
use crate::schedule::renewal_time;
use crate::state::{Dealings, Held};
use crate::{Acme, CurrentResolver, now};

/// The clock may jump, so no long sleep is set by it.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Between questions about the renewal window: the bounds on what the CA says, and the time if it
/// says nothing (RFC 9773 section 4.3).
const MIN_ADVICE_INTERVAL: Duration = Duration::from_mins(1);
const MAX_ADVICE_INTERVAL: Duration = Duration::from_hours(24);
const USUAL_ADVICE_INTERVAL: Duration = Duration::from_hours(6);

struct Keeper {
    acme: Arc<Acme>,
    client: Client,
    dealings: Dealings,
    held: Option<Held>,
    /// When the CA would like `held` to be renewed.
    window: Option<Range<i64>>,
    next_advice: Instant,
    /// Our place in any window, so that not all of a CA's clients come at once.
    fraction: f64,
}

impl Acme {
    /// Runs for ever.
    pub async fn keep_current(self: Arc<Self>, resolver: CurrentResolver) {
        let mut keeper = Keeper {
            client: Client::new(resolver, self.settings.roots.clone()),
            dealings: self.saved_dealings(),
            held: self.saved_certificate(),
            window: None,
            next_advice: Instant::now(),
            fraction: rand::random(),
            acme: self,
        };
        keeper.show_trouble();
        loop {
            if Instant::now() >= keeper.next_advice {
                keeper.next_advice =
                    Instant::now() + keeper.ask_advice().await.unwrap_or(USUAL_ADVICE_INTERVAL);
            }
            if keeper.is_due() && keeper.dealings.back_off.allows_order(now()) {
                keeper.renew().await;
            }
            sleep(POLL_INTERVAL).await;
        }
    }
}

impl Keeper {
    fn renewable(&self) -> Option<&Held> {
        self.held.as_ref().filter(|held| held.is_as_configured)
    }

    fn is_due(&self) -> bool {
        let due = |held: &Held| renewal_time(held.validity(), self.window.clone(), self.fraction);
        self.renewable().is_none_or(|held| now() >= due(held))
    }

    /// Returns when to ask again.
    async fn ask_advice(&mut self) -> Option<Duration> {
        let identifier = self.renewable()?.identifier()?;
        let account = self.account().await.ok()?;
        let (advice, interval) = account.renewal_info(&identifier).await.ok()?;
        let window = advice.suggested_window;
        self.window = Some(window.start.unix_timestamp()..window.end.unix_timestamp());
        Some(interval.clamp(MIN_ADVICE_INTERVAL, MAX_ADVICE_INTERVAL))
    }

    async fn renew(&mut self) {
        self.dealings.back_off.begin(now());
        self.acme.save_dealings(&self.dealings);
        self.client.take_heard();
        match self.order().await {
            Ok(held) => self.take_up(held),
            Err(error) => self.note_failure(&error),
        }
        self.acme.save_dealings(&self.dealings);
        self.show_trouble();
    }

    async fn order(&mut self) -> Result<Held, AcmeError> {
        let replaces =
            self.renewable().filter(|_| self.window.is_some()).and_then(Held::identifier);
        let account = self.account().await?;
        let resolver = (self.client.resolver)();
        let key_and_chain = self.acme.order(&account, replaces, &resolver).await?;
        let held = self.acme.hold(&key_and_chain)?;
        if !held.is_as_configured || held.validity().end <= now() {
            return Err(AcmeError::WrongCertificate);
        }
        self.acme.save_certificate(&key_and_chain);
        Ok(held)
    }

    async fn account(&mut self) -> Result<Account, AcmeError> {
        let builder = Account::builder_with_http(Box::new(self.client.clone()));
        // Through text, since its key is read from a borrowed string.
        let saved = self.dealings.account.as_ref().map(ToString::to_string);
        if let Some(Ok(credentials)) = saved.as_deref().map(serde_json::from_str) {
            return Ok(builder.from_credentials(credentials).await?);
        }
        let settings = &self.acme.settings;
        let contact = settings.contact.as_ref().map(|address| format!("mailto:{address}"));
        let contact = contact.as_deref();
        let wanted = NewAccount {
            contact: contact.as_slice(),
            terms_of_service_agreed: true,
            only_return_existing: false,
        };
        let (account, credentials) =
            builder.create(&wanted, settings.directory.clone(), None).await?;
        self.dealings.account = serde_json::to_value(credentials).ok();
        self.acme.save_dealings(&self.dealings);
        Ok(account)
    }

    fn take_up(&mut self, held: Held) {
        let expires = timestamp(held.validity().end);
        tracing::info!(expires, "a new certificate from the ACME server is in use");
        self.acme.identity.set_public(Some(held.certificate.clone()));
        self.dealings.back_off.succeed(now(), held.validity());
        self.dealings.trouble = None;
        self.held = Some(held);
        self.window = None;
        self.next_advice = Instant::now();
    }

    fn note_failure(&mut self, error: &AcmeError) {
        let heard = self.client.take_heard();
        let dealings = &mut self.dealings;
        match heard.anything {
            true => dealings.back_off.fail(now(), heard.not_before),
            false => dealings.back_off.fail_unreached(now()),
        }
        if error.is("accountDoesNotExist") {
            dealings.account = None;
        }
        let cause = Some(format!("{:.1000}", error.to_string()));
        if heard.anything || cause != dealings.trouble {
            let next_try_in_seconds = dealings.back_off.until() - now();
            tracing::warn!(cause, next_try_in_seconds, "no certificate came from the ACME server");
        }
        dealings.trouble = cause;
    }

    fn show_trouble(&self) {
        self.acme.trouble.lock().clone_from(&self.dealings.trouble);
    }
}
