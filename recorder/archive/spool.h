/* The file in which a host keeps a session's content until the seal. A client passes a password
 * before anyone knows that it is one, so the content is not masked yet, and each record is
 * encrypted. A record is whole or absent, so a spool whose host was killed can be read up to that
 * moment. Blocks.
 *
 * A record is four bytes of length (little-endian), and then in ChaCha20-Poly1305, with its offset
 * as the nonce: a byte for its kind, four for the length of its fields, those fields as JSON, and a
 * payload. */
#pragma once
#include "base/json.h"

#define SPOOL_FILE "archive.spool" /* at the top of the session's folder */
/* The host keeps this much more of a body that it cuts, and the seal drops as much once it has
 * masked the body. Otherwise a cut could leave the start of a secret. */
#define SPOOL_OVERHANG 1536

/* `id` is the browser's for a request, which all legs of a redirect share. `cut` is one of the
 * reasons below. Every record's fields also have `time`. */
enum spool_kind {
    SPOOL_START = 'H',     /* {full, seed, viewport, profile} */
    SPOOL_SENSITIVE = 'V', /* {cookies?, texts?, names?, headers?, secrets?}, to be masked */
    SPOOL_TYPED = 'T',     /* {run, act, text, byKey}, to be masked unless SPOOL_SHOWN follows */
    SPOOL_SHOWN = 'U',     /* {act} */
    SPOOL_REQUEST = 'Q',  /* {id, method, url, headers, resource, isPage}, as the page reports it */
    SPOOL_SENT = 'B',     /* {id, method, url, headers, resource, cut?}, with the body */
    SPOOL_RESPONSE = 'R', /* {id, status, statusText, headers, protocol?, from?} */
    SPOOL_SET_COOKIE = 'K', /* {id, status, value} */
    SPOOL_DATA = 'D',       /* {id, first}, with a piece of the response's body */
    SPOOL_END = 'E',    /* {id, cut?, error?, cached?}; `cached`: the URL's last body is its body */
    SPOOL_LOGGED = 'L', /* {id, seq, byScript} */
    SPOOL_MESSAGE = 'M', /* {id, sent, binary, cut?}, with a WebSocket's message */
    SPOOL_SCRIPT = 'S',  /* {hash, cut?}, with its source as a JSON string */
    SPOOL_CALL = 'C',    /* {seq, method, hash, cut?}, with the arguments as JSON */
    SPOOL_STEP = 'A',    /* {entry} of the log, which a re-run can repeat */
    SPOOL_FULL = 'F',    /* {}: from here on, content is missing */
};

#define SPOOL_CUT_BODY "it is larger than limits.archiveBodyMb"
#define SPOOL_CUT_ARCHIVE "the archive had reached limits.archiveMb"
#define SPOOL_CUT_FILE "a file from the browser's disk is left out"
#define SPOOL_CUT_LOST "the browser did not keep it"
#define SPOOL_CUT_OPEN "it had not ended"
#define SPOOL_CUT_COMPRESSED "it was compressed, so it could not be masked"

struct spool {
    int fd;
    int64_t size;
    unsigned char key[32];
};

/* Borrows `fd`. `key` is 64 hexadecimal digits, and must serve no other spool. */
bool spool_init(struct spool *spool, int fd, const char *key, struct error *err);
bool spool_append(struct spool *spool, enum spool_kind kind, const json_t *fields,
                  struct span payload, struct error *err);

struct spool_record {
    enum spool_kind kind;
    json_t *fields;
    struct span payload;
    int64_t offset, next;
    char *memory;
};

/* `out` starts zeroed, and may be used again. ERR_NOT_FOUND means that the spool ends before
 * `offset` or in that record. */
bool spool_read(const struct spool *spool, int64_t offset, struct spool_record *out,
                struct error *err);
void spool_record_clear(struct spool_record *record);
#define AUTO_SPOOL_RECORD __attribute__((cleanup(spool_record_clear)))
