-- Times are microseconds since 1970 in UTC. docs/architecture.md explains the tables.

CREATE TABLE site (
    id TEXT NOT NULL PRIMARY KEY,
    -- A build that knows this migration may use the schema, whatever was added since.
    oldest_usable_schema INTEGER NOT NULL
) STRICT;
INSERT INTO site VALUES (lower(hex(randomblob(16))), 1);

CREATE TABLE tenants (
    id TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    journal_position INTEGER NOT NULL,
    journal_hash BLOB NOT NULL,
    clock INTEGER NOT NULL
) STRICT;
INSERT INTO tenants VALUES ('00000000-0000-0000-0000-000000000001', 'default', 0, zeroblob(32), 0);

CREATE TABLE journal (
    tenant_id TEXT NOT NULL,
    position INTEGER NOT NULL,
    stamp INTEGER NOT NULL,
    actor TEXT NOT NULL,
    kind TEXT NOT NULL,
    action TEXT NOT NULL,
    subjects TEXT NOT NULL,
    digest TEXT NOT NULL,
    hash BLOB NOT NULL,
    signer BLOB,
    signature BLOB,
    PRIMARY KEY (tenant_id, position)
) STRICT;

CREATE TABLE principals (
    tenant_id TEXT NOT NULL,
    id TEXT NOT NULL,
    agent_type TEXT NOT NULL,
    capabilities TEXT NOT NULL,
    registered_at INTEGER NOT NULL,
    stamp INTEGER NOT NULL,
    PRIMARY KEY (tenant_id, id)
) STRICT;

CREATE TABLE signing_keys (
    tenant_id TEXT NOT NULL,
    principal TEXT NOT NULL,
    key_id TEXT NOT NULL,
    public_key BLOB NOT NULL,
    bound_at INTEGER NOT NULL,
    revoked_at INTEGER,
    PRIMARY KEY (tenant_id, principal, key_id)
) STRICT;

CREATE TABLE spent_signatures (
    tenant_id TEXT NOT NULL,
    digest TEXT NOT NULL,
    memory_id TEXT,
    born_in TEXT,
    stamp INTEGER NOT NULL,
    PRIMARY KEY (tenant_id, digest)
) STRICT;

CREATE TABLE revisions (
    tenant_id TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    id TEXT NOT NULL,
    stamp INTEGER NOT NULL,
    -- Both are NULL once this site has dropped an expired memory's text.
    salt BLOB,
    body TEXT,
    PRIMARY KEY (tenant_id, memory_id, id)
) STRICT;

-- A cache of each memory's head revision (`state`) and summed usage. The rest is for filters.
CREATE TABLE memories (
    tenant_id TEXT NOT NULL,
    id TEXT NOT NULL,
    revision TEXT NOT NULL,
    namespace TEXT NOT NULL,
    title_key INTEGER NOT NULL,
    owner TEXT NOT NULL,
    agent TEXT NOT NULL,
    target TEXT,
    scope TEXT NOT NULL,
    tier TEXT NOT NULL,
    priority INTEGER NOT NULL,
    tags TEXT NOT NULL,
    family TEXT,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    expires_at INTEGER,
    archived_at INTEGER,
    access_count INTEGER NOT NULL,
    last_accessed_at INTEGER,
    kept_until INTEGER,
    state TEXT NOT NULL,
    PRIMARY KEY (tenant_id, id)
) STRICT;
CREATE INDEX memories_by_title ON memories (tenant_id, title_key);
CREATE INDEX memories_by_priority ON memories (tenant_id, priority, updated_at, id);
CREATE INDEX memories_by_namespace ON memories (tenant_id, namespace, priority, updated_at, id);
CREATE INDEX memories_by_expiry ON memories (tenant_id, expires_at)
    WHERE expires_at IS NOT NULL AND archived_at IS NULL;

CREATE TABLE usage (
    tenant_id TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    site TEXT NOT NULL,
    access_count INTEGER NOT NULL,
    last_accessed_at INTEGER NOT NULL,
    kept_until INTEGER,
    PRIMARY KEY (tenant_id, memory_id, site)
) STRICT;

CREATE TABLE links (
    tenant_id TEXT NOT NULL,
    source_id TEXT NOT NULL,
    target_id TEXT NOT NULL,
    relation TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    observed_by TEXT NOT NULL,
    -- A removed link stays, so that a site which still has it cannot bring it back.
    removed_at INTEGER,
    PRIMARY KEY (tenant_id, source_id, target_id, relation)
) STRICT;
CREATE INDEX links_by_target ON links (tenant_id, target_id);

CREATE TABLE tombstones (
    tenant_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    born_in TEXT NOT NULL,
    stamp INTEGER NOT NULL,
    PRIMARY KEY (tenant_id, kind, id)
) STRICT;
