-- An older build would leave a deleted memory's vectors behind, and an edited one's stale.
UPDATE site SET oldest_usable_schema = 2;

-- Set by `reembed`: which model serves, and which is being prepared.
ALTER TABLE tenants ADD COLUMN embedding_choice TEXT;

CREATE TABLE vectors (
    tenant_id TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    space INTEGER NOT NULL,
    passages BLOB NOT NULL,
    PRIMARY KEY (tenant_id, memory_id, space)
) STRICT;

CREATE TABLE recalls (
    tenant_id TEXT NOT NULL,
    id TEXT NOT NULL,
    principal TEXT NOT NULL,
    observed_at INTEGER NOT NULL,
    retriever TEXT NOT NULL,
    hits TEXT NOT NULL,
    PRIMARY KEY (tenant_id, id)
) STRICT;
CREATE INDEX recalls_by_time ON recalls (tenant_id, observed_at);

CREATE TABLE recall_citations (
    tenant_id TEXT NOT NULL,
    recall_id TEXT NOT NULL,
    principal TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    cited_at INTEGER NOT NULL,
    PRIMARY KEY (tenant_id, recall_id, principal, memory_id)
) STRICT;
