/* The records and the evidence of sessions, from a session's admission to its erasure.
 *
 * Both backends keep the same rows in the catalog. The ops do what differs between them, and the
 * functions at the end serve both. A record is a session as session.json describes it; one that
 * the store returns also has "hold" (see data/holds.h), "review", "erased" and "timestampMissing".
 * Thread: the event loop. */
#pragma once
#include "base/os/callback.h"
#include "base/subscribers.h"
#include "orchestrator/data/data_folder.h"
#include "orchestrator/store/catalog_lag.h"
#include "orchestrator/store/session_filter.h"
#include "orchestrator/store/word_index.h"

struct session_store_events {
    /* Through this server or another node. `holds` is an array, or null if none is left. */
    void (*on_holds_changed)(void *user, const char *id, json_t *holds);
    /* An unsealed session of this server has turned up, whose row a power cut had taken. */
    void (*on_orphan_found)(void *user);
    /* Old sessions have turned up, some of which may have passed their time. */
    void (*on_backlog_found)(void *user);
};

enum session_change {
    SESSION_CHANGED, /* in a way that only a server that takes the session up needs to know */
    SESSION_STARTED,
    SESSION_ENDED, /* it is sealed, or its seal has failed */
};

struct session_update {
    enum session_change change;
    const json_t *record;
    const json_t *policy; /* as it was at the start; kept until the session is sealed */
    const json_t *sealed; /* session.json, once there is one; searches find its hosts */
};

/* How hard `find` tries to learn what other nodes have done. */
enum session_find {
    SESSION_FIND_KNOWN,    /* asks only about sessions that are unknown here, or not yet stored */
    SESSION_FIND_LATEST,   /* asks about all of them */
    SESSION_FIND_UPLOADED, /* as the first, and waits a little for uploads that are under way */
};

struct session_store {
    const struct session_store_ops *ops;
    struct subscribers subscribers; /* of struct session_store_events */
    struct word_index *words;
    struct catalog_lag *lag; /* NULL if the catalog has every session at all times */

    /* For the backends and the functions below. */
    uv_loop_t *loop;
    const struct data_folder *data;
    struct catalog *catalog;
    struct timer *flush;
};

struct session_store_ops {
    /* The session may act only once this has succeeded. Otherwise a crash could leave a session
     * that nobody seals. */
    void (*create)(struct session_store *store, const json_t *record, const json_t *policy,
                   done_fn *on_done, void *user);
    /* Updates finish in the order of asking. `on_done` may be NULL; a failure is then logged. */
    void (*update)(struct session_store *store, const struct session_update *update,
                   done_fn *on_done, void *user);
    /* The result has one {id, record} for each different id in the array `ids`. The record is null
     * if there is no such session. */
    void (*find)(struct session_store *store, const json_t *ids, enum session_find effort,
                 result_fn *on_found, void *user);

    /* Sees to it that each session in the array `records` has its folder in live/ or sessions/.
     * It may give up once *is_abandoned is true. The folders stay until close_files, which is owed
     * after `on_open`, also if that reports a failure. Keeps `records` until then. */
    void (*open_files)(struct session_store *store, const json_t *records, const bool *is_abandoned,
                       done_fn *on_open, void *user);
    void (*close_files)(struct session_store *store, const json_t *records);

    /* Opens the action log of a sealed session, without bringing the rest of its folder here. */
    log_opener_fn *open_log;

    /* Adds `hold`, or lifts it. Fails with ERR_CONFLICT if an erasure came first. */
    void (*set_hold)(struct session_store *store, const char *id, const json_t *hold, bool is_held,
                     done_fn *on_done, void *user);
    /* `review` is {verdict, key, time, note?}, and replaces any earlier one. Fails with
     * ERR_CONFLICT if an erasure came first. */
    void (*set_review)(struct session_store *store, const char *id, const json_t *review,
                       done_fn *on_done, void *user);
    /* Erases a session that is sealed or lost, and writes "erase" to the audit log before anything
     * goes. `why` is {reason, key, time}. ERR_CONFLICT or ERR_NOT_FOUND means that a hold or
     * another erasure came first. An erasure that is interrupted is finished by `expire`. */
    void (*erase)(struct session_store *store, const json_t *record, const json_t *why,
                  done_fn *on_done, void *user);
    /* Begins to erase the sessions that have passed their time and have no hold. Logs failures. */
    void (*expire)(struct session_store *store, const json_t *why);

    /* A late timestamp is {sha256} of the tag manifest while it is missing, and {sha256, token,
     * minisig} once it has come. The result is an array of {id, stamp}: some of the missing ones
     * that are this server's to ask for, in a random order. */
    void (*list_unstamped)(struct session_store *store, result_fn *on_listed, void *user);
    void (*set_timestamp)(struct session_store *store, const char *id, const json_t *stamp,
                          done_fn *on_done, void *user);

    /* The audit log of `node` and `instance`, either of which may be NULL. The result is {} for
     * this server's own log. Otherwise it is {log, problem, about: {node, instance, instances}}:
     * `log` is the path of a copy in the data folder, which the caller removes, and with a
     * `problem` the copy may end early. */
    void (*open_audit)(struct session_store *store, const char *node, const char *instance,
                       result_fn *on_open, void *user);
};

/* For a backend's constructor. Keeps its arguments. */
void session_store_init(struct session_store *store, const struct session_store_ops *ops,
                        uv_loop_t *loop, const struct data_folder *data, struct catalog *catalog);
/* Keeps `events` and `user`. */
void session_store_subscribe(struct session_store *store, const struct session_store_events *events,
                             void *user);

/* This server's unsealed sessions, as an array of {id, record, policy, hold}. The policy is null if
 * it was lost. The first is for start-up: it blocks, and it begins by giving a row to each used
 * folder in live/ that lacks one. */
json_t *session_store_recover(struct session_store *store, struct error *err);
void session_store_list_unsealed(struct session_store *store, result_fn *on_listed, void *user);
/* Whether live/ID has anything in its log. A browser in the pool has not. Blocks. */
bool session_store_was_used(const struct session_store *store, const char *id);

/* Notes that the seal whose tag manifest has the hash `sha256` lacks its timestamp, or with NULL
 * that it lacks nothing. session_store_flush gets that onto the disk. */
void session_store_note_seal(struct session_store *store, const char *id, const char *sha256,
                             done_fn *on_done, void *user);
bool session_store_flush(const struct session_store *store, struct error *err); /* any thread */
/* An array of {id, stamp}, for those among the array `ids` whose timestamp came late. */
void session_store_find_timestamps(struct session_store *store, const json_t *ids,
                                   result_fn *on_found, void *user);

/* An array of {record}, with `match` for a search by text, newest first. It has only the sessions
 * that the key `owner` started, unless that is NULL, and only those of the array `identities`,
 * unless that is NULL or empty. This and the next fail with ERR_UNAVAILABLE while the catalog is
 * behind, except for a search for sessions that have not ended, which the caller has to complete
 * from the nodes that run them. */
void session_store_search(struct session_store *store, const struct session_filter *filter,
                          const char *owner, const json_t *identities, result_fn *on_found,
                          void *user);
/* An array of one {sessions, durationMs, proxyBytes}, over the sessions of `identity` that `key`
 * started, or with NULL any key. A session that runs counts with its time so far. */
void session_store_sum_usage(struct session_store *store, const char *identity, const char *key,
                             result_fn *on_summed, void *user);

/* An array of one {usages, habits}, as baseline_make takes them, over the newest `limit` sessions
 * that count as the identity's history. A flagged session counts once it is marked as fine. */
void session_store_sum_history(struct session_store *store, const char *identity, int limit,
                               result_fn *on_summed, void *user);

/* What the backends' create, update and find do in the catalog. `number` is the row's place in the
 * order of sessions, or 0 for the next. Nothing but a backend calls these. */
void session_store_insert_row(struct session_store *store, int64_t number, const json_t *record,
                              const json_t *policy, done_fn *on_done, void *user);
void session_store_update_row(struct session_store *store, const struct session_update *update,
                              done_fn *on_done, void *user);
void session_store_find_rows(struct session_store *store, const json_t *ids, result_fn *on_found,
                             void *user);

/* In SQL: ?1 as a row's number, or the next if that is taken. With null, SQLite chooses. */
#define SESSION_STORE_FREE_NUMBER "?1 + EXISTS (SELECT 1 FROM sessions WHERE number = ?1)"
/* In SQL: gives the array of search terms ?1 to the session with the id ?2. */
#define SESSION_STORE_ADD_TERMS                                                     \
    "INSERT OR IGNORE INTO facts SELECT value, number FROM sessions, json_each(?1)" \
    " WHERE sessions.id = ?2"
/* In SQL: the session still lacks its timestamp. */
#define SESSION_STORE_UNSTAMPED \
    "(stamp_json IS NOT NULL AND stamp_json ->> 'token' IS NULL AND erasure_json IS NULL)"
