-- Older builds would lift callers' deadlines, and take merged edits for tampering.
UPDATE site SET oldest_usable_schema = 12;

-- The leaves besides the head, where their edits merged without a conflict.
ALTER TABLE memories ADD COLUMN merged_revisions TEXT;

-- Titles may repeat, and a store reads only the newest memories that have its title.
DROP INDEX memories_by_title;
CREATE INDEX memories_by_title ON memories (tenant_id, title_key, updated_at);

-- 1 until the rows that older builds cached in `memories` have been computed again from their revisions.
ALTER TABLE site ADD COLUMN has_stale_heads INTEGER NOT NULL DEFAULT 0;
UPDATE site SET has_stale_heads = 1 WHERE EXISTS (SELECT 1 FROM tenants WHERE journal_position > 0);
