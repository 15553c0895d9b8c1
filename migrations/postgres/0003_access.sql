-- An older build would know nothing of tenants' keys, clearances or grants, and so show too much.
UPDATE site SET oldest_usable_schema = 3;

ALTER TABLE tenants ADD COLUMN status TEXT COLLATE "C" NOT NULL DEFAULT 'active';
ALTER TABLE tenants ADD COLUMN created_at BIGINT;
-- The stamp of the last change to anyone's rights, by which a process knows that its copy is current.
ALTER TABLE tenants ADD COLUMN access_epoch BIGINT NOT NULL DEFAULT 0;

ALTER TABLE journal ADD COLUMN countersignature BYTEA;
ALTER TABLE principals ADD COLUMN standing TEXT;
ALTER TABLE memories ADD COLUMN classification BIGINT NOT NULL DEFAULT 1;
ALTER TABLE memories ADD COLUMN grantees TEXT COLLATE "C";

-- A key is looked up before its tenant is known, so this table has no fence.
CREATE TABLE api_keys (
    tenant_id TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL UNIQUE,
    principal TEXT COLLATE "C" NOT NULL,
    role TEXT COLLATE "C" NOT NULL,
    name TEXT,
    hash BYTEA NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    revoked_at BIGINT,
    PRIMARY KEY (tenant_id, id)
);

CREATE TABLE grants (
    tenant_id TEXT COLLATE "C" NOT NULL,
    principal TEXT COLLATE "C" NOT NULL,
    namespace TEXT COLLATE "C" NOT NULL,
    -- NULL once it is revoked.
    permission TEXT COLLATE "C",
    stamp BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, principal, namespace)
);

CREATE TABLE projects (
    tenant_id TEXT COLLATE "C" NOT NULL,
    namespace TEXT COLLATE "C" NOT NULL,
    -- NULL once it is deleted.
    settings TEXT,
    stamp BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, namespace)
);

CREATE TABLE project_members (
    tenant_id TEXT COLLATE "C" NOT NULL,
    principal TEXT COLLATE "C" NOT NULL,
    namespace TEXT COLLATE "C" NOT NULL,
    stamp BIGINT NOT NULL,
    removed_at BIGINT,
    PRIMARY KEY (tenant_id, principal, namespace)
);

-- In both tables, an empty principal stands for the whole tenant, and an empty namespace for all.
CREATE TABLE quotas (
    tenant_id TEXT COLLATE "C" NOT NULL,
    principal TEXT COLLATE "C" NOT NULL,
    limits TEXT NOT NULL,
    stamp BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, principal)
);

CREATE TABLE quota_usage (
    tenant_id TEXT COLLATE "C" NOT NULL,
    principal TEXT COLLATE "C" NOT NULL,
    namespace TEXT COLLATE "C" NOT NULL,
    day BIGINT NOT NULL,
    memories BIGINT NOT NULL,
    links BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, principal, namespace)
);

CREATE TABLE key_lineage (
    tenant_id TEXT COLLATE "C" NOT NULL,
    principal TEXT COLLATE "C" NOT NULL,
    position BIGINT NOT NULL,
    step TEXT COLLATE "C" NOT NULL,
    public_key BYTEA NOT NULL,
    signature BYTEA NOT NULL,
    stamp BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, principal, position)
);

CALL fence_by_tenant('grants', 'projects', 'project_members', 'quotas', 'quota_usage', 'key_lineage');
