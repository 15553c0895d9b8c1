-- An older build would leave a deleted memory's vectors behind, and an edited one's stale.
UPDATE site SET oldest_usable_schema = 2;

-- Set by `reembed`: which model serves, and which is being prepared.
ALTER TABLE tenants ADD COLUMN embedding_choice TEXT;

CREATE TABLE vectors (
    tenant_id TEXT COLLATE "C" NOT NULL,
    memory_id TEXT COLLATE "C" NOT NULL,
    space BIGINT NOT NULL,
    passages BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, memory_id, space)
);

CREATE TABLE recalls (
    tenant_id TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    principal TEXT COLLATE "C" NOT NULL,
    observed_at BIGINT NOT NULL,
    retriever TEXT NOT NULL,
    hits TEXT NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
CREATE INDEX recalls_by_time ON recalls (tenant_id, observed_at);

CREATE TABLE recall_citations (
    tenant_id TEXT COLLATE "C" NOT NULL,
    recall_id TEXT COLLATE "C" NOT NULL,
    principal TEXT COLLATE "C" NOT NULL,
    memory_id TEXT COLLATE "C" NOT NULL,
    cited_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, recall_id, principal, memory_id)
);

CALL fence_by_tenant('vectors', 'recalls', 'recall_citations');
