-- A chat database of schema version 1, which every later tellm must open. Never change this file.
CREATE TABLE chats (id INTEGER PRIMARY KEY, last_message INTEGER NOT NULL, length INTEGER NOT NULL, updated INTEGER NOT NULL, title TEXT NOT NULL, model TEXT NOT NULL, profile TEXT NOT NULL, system TEXT NOT NULL);
CREATE TABLE messages (id INTEGER PRIMARY KEY, chat INTEGER NOT NULL, parent INTEGER NOT NULL, number INTEGER NOT NULL, created INTEGER NOT NULL, tokens INTEGER NOT NULL, reasoning_tokens INTEGER NOT NULL, author TEXT NOT NULL, model TEXT NOT NULL, ended TEXT NOT NULL, text TEXT NOT NULL, reasoning TEXT NOT NULL);
CREATE INDEX chats_by_time ON chats (updated);
CREATE INDEX messages_by_chat ON messages (chat, number);
INSERT INTO chats VALUES (7, 13, 2, 1798230000000000, 'Why?', '/models/m.gguf', 'precise', 'Be kind.');
INSERT INTO messages VALUES (11, 7, 0, 0, 1798229990, 0, 0, 'user', '', 'complete', 'Why?', '');
INSERT INTO messages VALUES (12, 7, 11, 1, 1798229991, 3, 0, 'assistant', 'm', 'stopped', 'Bec', '');
INSERT INTO messages VALUES (13, 7, 11, 2, 1798229992, 9, 4, 'assistant', 'm', 'complete', '因为.', 'Hmm.');
PRAGMA user_version = 1;
