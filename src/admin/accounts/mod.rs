//! Tenants, and their principals, credentials, rights and quotas.

pub mod agents;
pub mod api_keys;
pub mod grants;
pub mod key_lineage;
pub mod principals;
pub mod projects;
pub mod quotas;
pub mod signing_keys;
pub mod tenant_data;
pub mod tenants;
