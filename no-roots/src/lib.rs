//! sqlx trusts every root in `webpki-roots` besides a URL's `sslrootcert`, and has no switch for that. With
//! `sslmode=verify-ca`, anyone with a public certificate for any name could then pose as the database. libpq trusts
//! the named roots alone, and with this list in the place of Mozilla's, so does sqlx, its only user.

pub const TLS_SERVER_ROOTS: &[rustls_pki_types::TrustAnchor<'static>] = &[];
