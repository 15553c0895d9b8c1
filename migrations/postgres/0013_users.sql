-- An older build would serve an end user's memories to every caller of their application.
UPDATE site SET oldest_usable_schema = 13;

-- The end user to whom a row belongs. NULL for what the application shares.
ALTER TABLE memories ADD COLUMN user_id TEXT COLLATE "C";
ALTER TABLE departures ADD COLUMN user_id TEXT COLLATE "C";
ALTER TABLE receipts ADD COLUMN user_id TEXT COLLATE "C";
ALTER TABLE receipts ADD COLUMN principal TEXT COLLATE "C";
CREATE INDEX memories_by_user ON memories (tenant_id, user_id, family, updated_at) WHERE user_id IS NOT NULL;
CREATE INDEX departures_by_user ON departures (tenant_id, user_id) WHERE user_id IS NOT NULL;
CREATE INDEX receipts_by_user ON receipts (tenant_id, user_id) WHERE user_id IS NOT NULL;

-- A list of shared memories must not read through those of all users.
DROP INDEX memories_by_priority;
DROP INDEX memories_by_namespace;
CREATE INDEX memories_by_priority ON memories (tenant_id, priority, updated_at, id) WHERE user_id IS NULL;
CREATE INDEX memories_by_namespace ON memories (tenant_id, namespace, priority, updated_at, id)
    WHERE user_id IS NULL;

-- `id` is a hash of the token.
CREATE TABLE user_tokens (
    tenant_id TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    user_id TEXT COLLATE "C" NOT NULL,
    principal TEXT COLLATE "C" NOT NULL,
    identity TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
CREATE INDEX user_tokens_by_user ON user_tokens (tenant_id, user_id);
CREATE INDEX user_tokens_by_expiry ON user_tokens (tenant_id, expires_at);

-- `sealed` says whose erasure this was, for peers that have not heard of it. Only the site's key opens it.
CREATE TABLE erasures (
    tenant_id TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    stamp BIGINT NOT NULL,
    sealed BYTEA,
    PRIMARY KEY (tenant_id, id)
);
CREATE INDEX erasures_by_age ON erasures (tenant_id, stamp) WHERE sealed IS NOT NULL;

CALL fence_by_tenant('user_tokens', 'erasures');
