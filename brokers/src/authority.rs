//! A private certificate authority.

use std::path::Path;
use std::{fs, io};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::options::Tls;

impl Tls {
    /// Makes an authority of this name, and a certificate for 127.0.0.1 that it signs.
    pub fn generate(folder: &Path, name: &str) -> io::Result<Self> {
        let [authority, certificate, key] = pems(name).map_err(io::Error::other)?;
        let write = |part: &str, pem: String| {
            let file = folder.join(format!("{name}-{part}.pem"));
            fs::write(&file, pem).map(|()| file)
        };
        Ok(Self {
            authority: write("authority", authority)?,
            certificate: write("certificate", certificate)?,
            key: write("key", key)?,
        })
    }
}

fn pems(name: &str) -> Result<[String; 3], rcgen::Error> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, name);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let key = KeyPair::generate()?;
    let server = CertificateParams::new(["127.0.0.1".to_owned()])?.signed_by(&key, &authority)?;
    Ok([authority.pem(), server.pem(), key.serialize_pem()])
}
