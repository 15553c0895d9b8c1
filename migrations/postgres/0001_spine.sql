-- Times are microseconds since 1970 in UTC. docs/architecture.md explains the tables.
-- Text is compared byte by byte, as in SQLite, whatever the database's locale.

CREATE TABLE site (
    id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    -- A build that knows this migration may use the schema, whatever was added since.
    oldest_usable_schema BIGINT NOT NULL
);
INSERT INTO site VALUES (replace(gen_random_uuid()::text, '-', ''), 1);

CREATE TABLE tenants (
    id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    name TEXT COLLATE "C" NOT NULL UNIQUE,
    journal_position BIGINT NOT NULL,
    journal_hash BYTEA NOT NULL,
    clock BIGINT NOT NULL
);
INSERT INTO tenants VALUES ('00000000-0000-0000-0000-000000000001', 'default', 0, decode(repeat('00', 32), 'hex'), 0);

CREATE TABLE journal (
    tenant_id TEXT COLLATE "C" NOT NULL,
    position BIGINT NOT NULL,
    stamp BIGINT NOT NULL,
    actor TEXT COLLATE "C" NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    action TEXT COLLATE "C" NOT NULL,
    subjects TEXT COLLATE "C" NOT NULL,
    digest TEXT COLLATE "C" NOT NULL,
    hash BYTEA NOT NULL,
    signer BYTEA,
    signature BYTEA,
    PRIMARY KEY (tenant_id, position)
);

CREATE TABLE principals (
    tenant_id TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    agent_type TEXT COLLATE "C" NOT NULL,
    capabilities TEXT NOT NULL,
    registered_at BIGINT NOT NULL,
    stamp BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, id)
);

CREATE TABLE signing_keys (
    tenant_id TEXT COLLATE "C" NOT NULL,
    principal TEXT COLLATE "C" NOT NULL,
    key_id TEXT COLLATE "C" NOT NULL,
    public_key BYTEA NOT NULL,
    bound_at BIGINT NOT NULL,
    revoked_at BIGINT,
    PRIMARY KEY (tenant_id, principal, key_id)
);

CREATE TABLE spent_signatures (
    tenant_id TEXT COLLATE "C" NOT NULL,
    digest TEXT COLLATE "C" NOT NULL,
    memory_id TEXT COLLATE "C",
    born_in TEXT COLLATE "C",
    stamp BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, digest)
);

CREATE TABLE revisions (
    tenant_id TEXT COLLATE "C" NOT NULL,
    memory_id TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    stamp BIGINT NOT NULL,
    -- Both are NULL once this site has dropped an expired memory's text.
    salt BYTEA,
    body TEXT,
    PRIMARY KEY (tenant_id, memory_id, id)
);

-- A cache of each memory's head revision (`state`) and summed usage. The rest is for filters.
CREATE TABLE memories (
    tenant_id TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    revision TEXT COLLATE "C" NOT NULL,
    namespace TEXT COLLATE "C" NOT NULL,
    title_key BIGINT NOT NULL,
    owner TEXT COLLATE "C" NOT NULL,
    agent TEXT COLLATE "C" NOT NULL,
    target TEXT COLLATE "C",
    scope TEXT COLLATE "C" NOT NULL,
    tier TEXT COLLATE "C" NOT NULL,
    priority BIGINT NOT NULL,
    tags TEXT COLLATE "C" NOT NULL,
    family TEXT COLLATE "C",
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    expires_at BIGINT,
    archived_at BIGINT,
    access_count BIGINT NOT NULL,
    last_accessed_at BIGINT,
    kept_until BIGINT,
    state TEXT NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
CREATE INDEX memories_by_title ON memories (tenant_id, title_key);
CREATE INDEX memories_by_priority ON memories (tenant_id, priority, updated_at, id);
CREATE INDEX memories_by_namespace ON memories (tenant_id, namespace, priority, updated_at, id);
CREATE INDEX memories_by_expiry ON memories (tenant_id, expires_at)
    WHERE expires_at IS NOT NULL AND archived_at IS NULL;

CREATE TABLE usage (
    tenant_id TEXT COLLATE "C" NOT NULL,
    memory_id TEXT COLLATE "C" NOT NULL,
    site TEXT COLLATE "C" NOT NULL,
    access_count BIGINT NOT NULL,
    last_accessed_at BIGINT NOT NULL,
    kept_until BIGINT,
    PRIMARY KEY (tenant_id, memory_id, site)
);

CREATE TABLE links (
    tenant_id TEXT COLLATE "C" NOT NULL,
    source_id TEXT COLLATE "C" NOT NULL,
    target_id TEXT COLLATE "C" NOT NULL,
    relation TEXT COLLATE "C" NOT NULL,
    created_at BIGINT NOT NULL,
    observed_by TEXT COLLATE "C" NOT NULL,
    -- A removed link stays, so that a site which still has it cannot bring it back.
    removed_at BIGINT,
    PRIMARY KEY (tenant_id, source_id, target_id, relation)
);
CREATE INDEX links_by_target ON links (tenant_id, target_id);

CREATE TABLE tombstones (
    tenant_id TEXT COLLATE "C" NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    born_in TEXT COLLATE "C" NOT NULL,
    stamp BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, kind, id)
);

-- The second fence: a query that forgets its tenant sees nothing, even as the tables' owner.
CREATE PROCEDURE fence_by_tenant(VARIADIC tables TEXT[]) LANGUAGE plpgsql AS $$
DECLARE name TEXT;
BEGIN
    FOREACH name IN ARRAY tables LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', name);
        EXECUTE format(
            'CREATE POLICY own_tenant ON %I USING (tenant_id = current_setting(%L, true))',
            name, 'ai_memory.tenant');
        -- With statistics, a tenant that is new since the last ANALYZE would count as empty, and
        -- the planner would scan all its rows to find one.
        EXECUTE format('ALTER TABLE %I ALTER COLUMN tenant_id SET STATISTICS 0', name);
    END LOOP;
END $$;

CALL fence_by_tenant(
    'journal', 'principals', 'signing_keys', 'spent_signatures', 'revisions', 'memories', 'usage',
    'links', 'tombstones');
