//! Whom a client trusts.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use trapline_config::ClientTls;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::OpenError;

#[allow(
    deprecated,
    reason = "it lacks post-quantum algorithms, but builds in seconds with any C compiler"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Trusts the [`roots`].
pub fn for_http(ca: Option<&str>) -> Result<TlsConfig, OpenError> {
    let roots: Vec<_> =
        roots(ca)?.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    let config = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots));
    Ok(config.unversioned_rustls_crypto_provider(provider()).build())
}

/// Trusts the [`roots`], and shows the certificate if there is one. No fault quotes the key.
pub fn for_client(spec: &ClientTls) -> Result<ClientConfig, OpenError> {
    let mut trusted = RootCertStore::empty();
    trusted.add_parsable_certificates(roots(spec.ca.as_deref())?);
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| OpenError::Key("ca", error.to_string()))?
        .with_root_certificates(trusted);
    let (Some(chain), Some(key)) = (&spec.certificate, &spec.key) else {
        return Ok(builder.with_no_client_auth());
    };
    let chain =
        roots(Some(chain)).map_err(|error| OpenError::Key("certificate", error.to_string()))?;
    let key = PrivateKeyDer::from_pem_slice(key.reveal().as_bytes()).map_err(|_| {
        OpenError::Key(
            "key",
            "must be the text of an unencrypted PEM key, not a file's name".into(),
        )
    })?;
    builder
        .with_client_auth_cert(chain, key)
        .map_err(|error| OpenError::Key("key", format!("does not go with `certificate`: {error}")))
}

/// The certificates in `ca` or, with none, the system's.
pub fn roots(ca: Option<&str>) -> Result<Vec<CertificateDer<'static>>, OpenError> {
    let Some(pem) = ca else { return Ok(rustls_native_certs::load_native_certs().certs) };
    let read = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>();
    read.ok().filter(|roots| !roots.is_empty()).ok_or_else(|| {
        OpenError::Key(
            "ca",
            "must be the text of one or more PEM certificates, not a file's name".into(),
        )
    })
}
