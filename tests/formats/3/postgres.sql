CREATE TABLE groupchat_format AS SELECT 3 AS version;
CREATE TABLE groupchat_chats (
    id TEXT PRIMARY KEY, status TEXT NOT NULL, created BIGINT NOT NULL, updated BIGINT NOT NULL,
    owner TEXT, title TEXT, holder BIGINT, claim BIGINT);
CREATE TABLE groupchat_journal (
    chat TEXT NOT NULL REFERENCES groupchat_chats (id) ON DELETE CASCADE, seq BIGINT NOT NULL,
    time BIGINT NOT NULL, entry TEXT NOT NULL, PRIMARY KEY (chat, seq));
CREATE INDEX groupchat_by_time ON groupchat_chats (updated, id);
CREATE INDEX groupchat_by_owner ON groupchat_chats (owner, updated, id);
CREATE INDEX groupchat_by_status ON groupchat_chats (status, updated, id);
ALTER TABLE groupchat_chats ADD COLUMN metadata TEXT;
ALTER TABLE groupchat_chats ADD COLUMN tokens BIGINT;
ALTER TABLE groupchat_chats ADD COLUMN cost DOUBLE PRECISION;
ALTER TABLE groupchat_chats ADD COLUMN stop INTEGER;
ALTER TABLE groupchat_chats ADD COLUMN writing TEXT;
CREATE TABLE IF NOT EXISTS groupchat_inbox (
    chat TEXT NOT NULL REFERENCES groupchat_chats (id) ON DELETE CASCADE, key TEXT NOT NULL, seq BIGINT NOT NULL,
    command TEXT NOT NULL, PRIMARY KEY (chat, key));
CREATE TABLE IF NOT EXISTS groupchat_memory (
    key TEXT NOT NULL, agent TEXT NOT NULL, memory TEXT NOT NULL, archive TEXT NOT NULL, PRIMARY KEY (key, agent));
ALTER TABLE groupchat_chats ADD COLUMN awaits TEXT NOT NULL DEFAULT '';
ALTER TABLE groupchat_chats ADD COLUMN figures TEXT;
ALTER TABLE groupchat_chats ADD COLUMN beat BIGINT;
ALTER TABLE groupchat_chats ADD COLUMN wake TEXT;
ALTER TABLE groupchat_chats ADD COLUMN hidden INTEGER NOT NULL DEFAULT 0;
ALTER TABLE groupchat_chats ADD COLUMN alarm BIGINT;
ALTER TABLE groupchat_chats ADD COLUMN queue TEXT NOT NULL DEFAULT '';
ALTER TABLE groupchat_chats ADD COLUMN own_deps INTEGER NOT NULL DEFAULT 0;
ALTER TABLE groupchat_chats ADD COLUMN revivals INTEGER NOT NULL DEFAULT 0;
UPDATE groupchat_chats SET revivals = 5 WHERE status = 'running';
CREATE INDEX groupchat_by_alarm ON groupchat_chats (queue, alarm) WHERE alarm IS NOT NULL;
CREATE INDEX groupchat_to_revive ON groupchat_chats (status, queue, updated) WHERE status = 'running' AND owner IS NOT NULL AND hidden = 0 AND revivals < 5;
CREATE INDEX groupchat_by_awaited ON groupchat_chats (awaits, updated, id) WHERE status = 'awaiting_input';
CREATE INDEX groupchat_by_wake ON groupchat_chats (wake, status) WHERE wake IS NOT NULL;
