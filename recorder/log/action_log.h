/* The session's hash-chained record, one JSON object a line. */
#pragma once
#include "base/crypto.h"
#include "base/json.h"
#include "recorder/log/minisign.h"

#define ACTION_LINE_LIMIT ((size_t)256 << 10)
#define ACTION_LOG_LIMIT ((int64_t)1 << 30)

/* Follows the chain through a log that arrives in pieces. */
struct action_chain {
    int64_t seq;        /* of the last good line */
    int64_t size;       /* of the good lines, with their newlines */
    struct digest head; /* of the last good line */
    struct bytes partial;
    /* Optional: sees each good line. */
    void (*on_line)(void *user, struct span line);
    void *user;
};

void action_chain_init(struct action_chain *chain);
/* Fails at the first line that does not continue the chain, and names it. */
bool action_chain_feed(struct action_chain *chain, struct span piece, struct error *err);
bool action_chain_read(struct action_chain *chain, int fd, struct error *err); /* feeds the rest */
void action_chain_clear(struct action_chain *chain);

/* Whether a line has this type, without parsing it. */
bool action_line_is(struct span line, const char *type);

/* A signed line ends ,"signature":"BASE64","prev":"HEX"} and signs all of itself but that member.
 */
bool action_line_is_signed(struct span line, const struct minisign_public *keys, size_t count);

struct action {
    const char *actor;  /* agent, operator, page or system */
    const char *key;    /* the name of the API key that acted; may be NULL */
    const char *source; /* relay, gate, browser or page */
    const char *type;
};

struct action_log {
    int fd;
    int64_t seq, size;
    struct digest head;
    /* For the audit log: each entry is signed, and there is no limit on the whole. */
    const struct minisign_secret *signer;
};

/* Continues after `chain`, which describes what `fd` holds. Borrows `fd`. */
void action_log_init(struct action_log *log, int fd, const struct action_chain *chain);
/* Takes `fields`, which may be NULL. When this returns, the line is with the kernel, so no crash of
 * a process can lose it. A line that fails leaves nothing behind. `ms` is its place in the video,
 * or -1. */
bool action_log_append(struct action_log *log, const struct action *action, int64_t wall_ms,
                       int64_t ms, json_t *fields, struct error *err);
