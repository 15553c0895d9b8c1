-- An older build would know nothing of tenants' keys, clearances or grants, and so show too much.
UPDATE site SET oldest_usable_schema = 3;

ALTER TABLE tenants ADD COLUMN status TEXT NOT NULL DEFAULT 'active';
ALTER TABLE tenants ADD COLUMN created_at INTEGER;
-- The stamp of the last change to anyone's rights, by which a process knows that its copy is current.
ALTER TABLE tenants ADD COLUMN access_epoch INTEGER NOT NULL DEFAULT 0;

ALTER TABLE journal ADD COLUMN countersignature BLOB;
ALTER TABLE principals ADD COLUMN standing TEXT;
ALTER TABLE memories ADD COLUMN classification INTEGER NOT NULL DEFAULT 1;
ALTER TABLE memories ADD COLUMN grantees TEXT;

-- A key is looked up before its tenant is known, so this table has no fence.
CREATE TABLE api_keys (
    tenant_id TEXT NOT NULL,
    id TEXT NOT NULL UNIQUE,
    principal TEXT NOT NULL,
    role TEXT NOT NULL,
    name TEXT,
    hash BLOB NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER,
    revoked_at INTEGER,
    PRIMARY KEY (tenant_id, id)
) STRICT;

CREATE TABLE grants (
    tenant_id TEXT NOT NULL,
    principal TEXT NOT NULL,
    namespace TEXT NOT NULL,
    -- NULL once it is revoked.
    permission TEXT,
    stamp INTEGER NOT NULL,
    PRIMARY KEY (tenant_id, principal, namespace)
) STRICT;

CREATE TABLE projects (
    tenant_id TEXT NOT NULL,
    namespace TEXT NOT NULL,
    -- NULL once it is deleted.
    settings TEXT,
    stamp INTEGER NOT NULL,
    PRIMARY KEY (tenant_id, namespace)
) STRICT;

CREATE TABLE project_members (
    tenant_id TEXT NOT NULL,
    principal TEXT NOT NULL,
    namespace TEXT NOT NULL,
    stamp INTEGER NOT NULL,
    removed_at INTEGER,
    PRIMARY KEY (tenant_id, principal, namespace)
) STRICT;

-- In both tables, an empty principal stands for the whole tenant, and an empty namespace for all.
CREATE TABLE quotas (
    tenant_id TEXT NOT NULL,
    principal TEXT NOT NULL,
    limits TEXT NOT NULL,
    stamp INTEGER NOT NULL,
    PRIMARY KEY (tenant_id, principal)
) STRICT;

CREATE TABLE quota_usage (
    tenant_id TEXT NOT NULL,
    principal TEXT NOT NULL,
    namespace TEXT NOT NULL,
    day INTEGER NOT NULL,
    memories INTEGER NOT NULL,
    links INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    PRIMARY KEY (tenant_id, principal, namespace)
) STRICT;

CREATE TABLE key_lineage (
    tenant_id TEXT NOT NULL,
    principal TEXT NOT NULL,
    position INTEGER NOT NULL,
    step TEXT NOT NULL,
    public_key BLOB NOT NULL,
    signature BLOB NOT NULL,
    stamp INTEGER NOT NULL,
    PRIMARY KEY (tenant_id, principal, position)
) STRICT;
