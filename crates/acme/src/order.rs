//! One order, from its challenges to its certificate.

use std::time::Duration;

use futures_util::future::join_all;
use instant_acme::{
    Account, AuthorizationStatus, CertificateIdentifier, ChallengeType, Identifier, NewOrder,
    Order, OrderStatus, RetryPolicy,
};
use pqdns_resolver::Resolver;
use pqdns_tls::Challenge;
use pqdns_transport::primary::Change;
use rcgen::{CertificateParams, DistinguishedName, KeyPair};
use tokio::time::timeout;

use crate::dns::Token;
use crate::error::AcmeError;
use crate::{Acme, Proof};

/// For the CA's validation, and again for its signature.
const POLLING: RetryPolicy = RetryPolicy::new().backoff(1.5).timeout(Duration::from_secs(300));

/// What has been put in place for the CA to see.
#[derive(Default)]
struct Evidence {
    tokens: Vec<Token>,
    challenges: Vec<Challenge>,
}

impl Acme {
    /// A new key and its chain, in PEM. The CA spares its limits for an order that `replaces` another.
    pub(crate) async fn order(
        &self,
        account: &Account,
        replaces: Option<CertificateIdentifier<'static>>,
        resolver: &Resolver,
    ) -> Result<String, AcmeError> {
        let names: Vec<_> = self.settings.names.iter().map(ToString::to_string).collect();
        let mut order = place(account, &names, replaces).await?;
        let mut evidence = Evidence::default();
        let validated = self.validate(&mut order, &mut evidence, resolver).await;
        for token in evidence.tokens {
            if let Err(error) = token.apply(&self.settings.proof, Change::Remove).await {
                tracing::warn!(%error, "the TXT record of an ACME challenge is left behind");
            }
        }
        drop(evidence.challenges);
        validated?;

        let key = KeyPair::generate()?;
        let mut request = CertificateParams::new(names)?;
        request.distinguished_name = DistinguishedName::new();
        order.finalize_csr(request.serialize_request(&key)?.der()).await?;
        Ok(key.serialize_pem() + &order.poll_certificate(&POLLING).await?)
    }

    async fn validate(
        &self,
        order: &mut Order,
        evidence: &mut Evidence,
        resolver: &Resolver,
    ) -> Result<(), AcmeError> {
        self.present(order, evidence, resolver).await?;
        // Our own view may stay wrong, as behind an upstream's cache, so the CA has the last word.
        let sightings = evidence.tokens.iter().map(|token| token.wait_until_public(resolver));
        let _ = timeout(self.settings.propagation, join_all(sightings)).await;

        let mut authorizations = order.authorizations();
        while let Some(mut authorization) = authorizations.next().await.transpose()? {
            if authorization.status == AuthorizationStatus::Pending
                && let Some(mut challenge) = authorization.challenge(self.challenge_type())
            {
                challenge.set_ready().await?;
            }
        }
        match order.poll_ready(&POLLING).await {
            Ok(OrderStatus::Ready) => Ok(()),
            Ok(_) => Err(why_invalid(order).await.unwrap_or(AcmeError::Abandoned)),
            Err(error) => Err(why_invalid(order).await.unwrap_or(error.into())),
        }
    }

    /// All at once, since a name and its wildcard have their TXT records at the same name.
    async fn present(
        &self,
        order: &mut Order,
        evidence: &mut Evidence,
        resolver: &Resolver,
    ) -> Result<(), AcmeError> {
        let mut unproven: Vec<_> = self.settings.names.iter().map(ToString::to_string).collect();
        let mut authorizations = order.authorizations();
        while let Some(mut authorization) = authorizations.next().await.transpose()? {
            let name = authorization.identifier().to_string();
            let other_name = || AcmeError::OtherName(name.clone());
            unproven.extract_if(.., |ordered| *ordered == name).next().ok_or_else(other_name)?;
            if authorization.status != AuthorizationStatus::Pending {
                continue;
            }
            let challenge = authorization.challenge(self.challenge_type());
            let secret =
                challenge.ok_or_else(|| AcmeError::NoChallenge(name.clone()))?.key_authorization();
            let host = name.trim_start_matches("*.");
            if self.settings.proof == Proof::Listener {
                let digest = secret.digest().as_ref().try_into().map_err(|_| other_name())?;
                evidence.challenges.push(self.identity.answer_challenge(host, &digest)?);
            } else {
                let token =
                    Token::new(host, secret.dns_value(), resolver).await.ok_or_else(other_name)?;
                token.apply(&self.settings.proof, Change::Add).await?;
                evidence.tokens.push(token);
            }
        }
        Ok(())
    }

    fn challenge_type(&self) -> ChallengeType {
        match self.settings.proof {
            Proof::Listener => ChallengeType::TlsAlpn01,
            Proof::Update(..) | Proof::Command(_) => ChallengeType::Dns01,
        }
    }
}

async fn place(
    account: &Account,
    names: &[String],
    replaces: Option<CertificateIdentifier<'static>>,
) -> Result<Order, AcmeError> {
    let identifiers: Vec<_> = names.iter().cloned().map(Identifier::Dns).collect();
    if let Some(old) = replaces {
        match account
            .new_order(&NewOrder::new(&identifiers).replaces(old))
            .await
            .map_err(AcmeError::from)
        {
            Ok(order) => return Ok(order),
            Err(error) if error.is("rateLimited") => return Err(error),
            // An earlier try may have claimed it, or another account may hold it.
            Err(error) => tracing::debug!(%error, "ordering without naming the old certificate"),
        }
    }
    Ok(account.new_order(&NewOrder::new(&identifiers)).await?)
}

/// The order itself rarely says.
async fn why_invalid(order: &mut Order) -> Option<AcmeError> {
    let mut authorizations = order.authorizations();
    loop {
        let mut authorization = authorizations.next().await?.ok()?;
        let state = authorization.refresh().await.ok()?;
        if let Some(problem) =
            state.challenges.iter().find_map(|challenge| challenge.error.as_ref())
        {
            let detail = problem.detail.clone().unwrap_or_default();
            return Some(AcmeError::Invalid { name: state.identifier().to_string(), detail });
        }
    }
}
