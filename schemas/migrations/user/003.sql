-- What `merge` needs to carry edits and deletions between archives. Triggers write it, so no writer can miss it.
-- `owner` is the session that a row is about, so that `forget` reaches it. No text of a note or title is kept here.

-- One row each time that a tag, a star or the like was set or removed. `kind` is its table, and `key` a JSON array.
CREATE TABLE edits (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    owner INTEGER,
    edited_at INTEGER NOT NULL DEFAULT (CAST((julianday('now') - 2440587.5) * 86400000000 AS INTEGER))
);

-- The texts that the user has seen and then changed or removed. `item` is a note's id, or for a title or summary its session.
CREATE TABLE replaced_texts (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    item INTEGER NOT NULL,
    written_at INTEGER NOT NULL,
    owner INTEGER NOT NULL
);
INSERT INTO replaced_texts (kind, item, written_at, owner)
SELECT 'notes', id, created_at, session FROM notes WHERE updated_at != created_at;

-- Where two archives changed one note, this is the id that the second text had. An edit makes it a note of its own.
ALTER TABLE notes ADD COLUMN copy_of INTEGER;

-- The position that a member had in the archive where it was added, if a merge has moved it.
ALTER TABLE collection_members ADD COLUMN first_position INTEGER;

CREATE TRIGGER note_edited AFTER UPDATE OF text ON notes BEGIN
    INSERT INTO replaced_texts (kind, item, written_at, owner)
    VALUES ('notes', coalesce(old.copy_of, old.id), old.updated_at, old.session);
END;
CREATE TRIGGER note_removed AFTER DELETE ON notes BEGIN
    INSERT INTO replaced_texts (kind, item, written_at, owner)
    VALUES ('notes', coalesce(old.copy_of, old.id), old.updated_at, old.session);
END;

CREATE TRIGGER tag_set AFTER INSERT ON tags BEGIN
    INSERT INTO edits (kind, key, owner) VALUES ('tags', json_array(new.session, new.tag), new.session);
END;
CREATE TRIGGER tag_changed AFTER UPDATE OF source ON tags BEGIN
    INSERT INTO edits (kind, key, owner) VALUES ('tags', json_array(new.session, new.tag), new.session);
END;
CREATE TRIGGER tag_removed AFTER DELETE ON tags BEGIN
    INSERT INTO edits (kind, key, owner) VALUES ('tags', json_array(old.session, old.tag), old.session);
END;

CREATE TRIGGER star_set AFTER INSERT ON stars BEGIN
    INSERT INTO edits (kind, key, owner) VALUES ('stars', json_array(new.session), new.session);
END;
CREATE TRIGGER star_removed AFTER DELETE ON stars BEGIN
    INSERT INTO edits (kind, key, owner) VALUES ('stars', json_array(old.session), old.session);
END;

CREATE TRIGGER title_set BEFORE INSERT ON titles BEGIN
    INSERT INTO edits (kind, key, owner) VALUES ('titles', json_array(new.session), new.session);
    INSERT INTO replaced_texts (kind, item, written_at, owner)
    SELECT 'titles', session, set_at, session FROM titles WHERE session = new.session;
END;
CREATE TRIGGER title_removed AFTER DELETE ON titles BEGIN
    INSERT INTO edits (kind, key, owner) VALUES ('titles', json_array(old.session), old.session);
    INSERT INTO replaced_texts (kind, item, written_at, owner) VALUES ('titles', old.session, old.set_at, old.session);
END;

CREATE TRIGGER summary_set BEFORE INSERT ON summaries BEGIN
    INSERT INTO edits (kind, key, owner) VALUES ('summaries', json_array(new.session), new.session);
    INSERT INTO replaced_texts (kind, item, written_at, owner)
    SELECT 'summaries', session, set_at, session FROM summaries WHERE session = new.session;
END;
CREATE TRIGGER summary_removed AFTER DELETE ON summaries BEGIN
    INSERT INTO edits (kind, key, owner) VALUES ('summaries', json_array(old.session), old.session);
    INSERT INTO replaced_texts (kind, item, written_at, owner) VALUES ('summaries', old.session, old.set_at, old.session);
END;

CREATE TRIGGER price_set AFTER INSERT ON prices BEGIN
    INSERT INTO edits (kind, key) VALUES ('prices', json_array(new.model, new.since));
END;
CREATE TRIGGER price_removed AFTER DELETE ON prices BEGIN
    INSERT INTO edits (kind, key) VALUES ('prices', json_array(old.model, old.since));
END;

CREATE TRIGGER query_set AFTER INSERT ON queries BEGIN
    INSERT INTO edits (kind, key) VALUES ('queries', json_array(new.id));
END;
CREATE TRIGGER query_removed AFTER DELETE ON queries BEGIN
    INSERT INTO edits (kind, key) VALUES ('queries', json_array(old.id));
END;

CREATE TRIGGER query_name_set AFTER INSERT ON query_names BEGIN
    INSERT INTO edits (kind, key) VALUES ('query_names', json_array(new.name));
END;
CREATE TRIGGER query_name_removed AFTER DELETE ON query_names BEGIN
    INSERT INTO edits (kind, key) VALUES ('query_names', json_array(old.name));
END;

CREATE TRIGGER collection_set AFTER INSERT ON collections BEGIN
    INSERT INTO edits (kind, key) VALUES ('collections', json_array(new.name));
END;
CREATE TRIGGER collection_removed AFTER DELETE ON collections BEGIN
    INSERT INTO edits (kind, key) VALUES ('collections', json_array(old.name));
END;

CREATE TRIGGER member_set AFTER INSERT ON collection_members BEGIN
    INSERT INTO edits (kind, key, owner)
    VALUES ('collection_members', json_array(new.collection, new.session, new.message), new.session);
    INSERT INTO edits (kind, key) VALUES ('collections', json_array(new.collection));
END;
CREATE TRIGGER member_removed AFTER DELETE ON collection_members BEGIN
    INSERT INTO edits (kind, key, owner)
    VALUES ('collection_members', json_array(old.collection, old.session, old.message), old.session);
END;

CREATE TRIGGER label_batch_set AFTER INSERT ON label_batches BEGIN
    INSERT INTO edits (kind, key) VALUES ('label_batches', json_array(new.id));
END;
CREATE TRIGGER label_batch_removed AFTER DELETE ON label_batches BEGIN
    INSERT INTO edits (kind, key) VALUES ('label_batches', json_array(old.id));
END;
