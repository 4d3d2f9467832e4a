#include "orchestrator/session/archive/spooler.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "identity/requests/request_body.h"

#include <sys/param.h>

#define BRIEF_BODY (4 * KIB + SPOOL_OVERHANG)
#define LARGEST_PIECE (256 * MIB)
#define SENSITIVE_ROOM (64 * MIB)

struct spooler {
    struct session *session;
    enum archive_mode mode;
    struct spool spool;
    char seed[33];
    bool is_full, has_failed;
};

bool spooler_keeps_sent(const struct spooler *spooler) {
    return spooler->mode != ARCHIVE_OFF;
}

bool spooler_keeps_all(const struct spooler *spooler) {
    return spooler->mode == ARCHIVE_FULL;
}

const char *spooler_seed(const struct spooler *spooler) {
    return spooler->seed;
}

json_t *spooler_headers(const json_t *headers) {
    return request_header_list((json_t *)headers);
}

static void fail(struct spooler *spooler, const char *reason, const char *message) {
    spooler->has_failed = true;
    session_end(spooler->session, reason, message, NULL);
}

static bool append(struct spooler *spooler, enum spool_kind kind, json_t *fields,
                   struct span payload) {
    json_auto_t *own = fields;
    struct error err;
    if (spooler->has_failed)
        return false;
    json_put(own, "time", json_integer(clock_wall_ms()));
    if (spool_append(&spooler->spool, kind, own, payload, &err))
        return true;
    error_prefix(&err, "the archive");
    fail(spooler, "logFailed", err.message);
    return false;
}

static int64_t whole_limit(const struct spooler *spooler) {
    return spooler->session->policy->limits.archive_mb * (int64_t)MIB;
}

static size_t bulk_room(const struct spooler *spooler) {
    return (size_t)MAX(whole_limit(spooler) / 8 * 7 - spooler->spool.size, 0);
}

static size_t body_limit(const struct spooler *spooler) {
    return (size_t)spooler->session->policy->limits.archive_body_mb * MIB + SPOOL_OVERHANG;
}

static void note_full(struct spooler *spooler) {
    if (!spooler->is_full)
        append(spooler, SPOOL_FULL, json_object(), SPAN(""));
    spooler->is_full = true;
}

static bool has_room(struct spooler *spooler) {
    if (spooler->spool.size < whole_limit(spooler))
        return true;
    note_full(spooler);
    return false;
}

bool spooler_add_sent(struct spooler *spooler, enum spool_kind kind, json_t *fields,
                      struct span payload) {
    json_auto_t *own = fields;
    if (!spooler_keeps_sent(spooler) || !has_room(spooler))
        return !spooler->has_failed;
    size_t room = MAX(bulk_room(spooler), BRIEF_BODY),
           largest = MIN(body_limit(spooler), LARGEST_PIECE);
    if (payload.len > MIN(room, largest)) {
        json_put(own, "cut", json_string(room < largest ? SPOOL_CUT_ARCHIVE : SPOOL_CUT_BODY));
        payload.len = MIN(room, largest);
        if (room < largest)
            note_full(spooler);
    }
    return append(spooler, kind, json_incref(own), payload);
}

const char *spooler_add_received(struct spooler *spooler, enum spool_kind kind, json_t *fields,
                                 struct span payload, int64_t *kept) {
    json_auto_t *own = fields;
    size_t room = bulk_room(spooler), left = body_limit(spooler) - (size_t)*kept;
    const char *cut = NULL;
    if (!room || payload.len > MIN(room, left)) {
        cut = room < left ? SPOOL_CUT_ARCHIVE : SPOOL_CUT_BODY;
        payload.len = MIN(payload.len, MIN(room, left));
        json_put(own, "cut", json_string(cut));
    }
    if (cut && room < left)
        note_full(spooler);
    if (room)
        append(spooler, kind, json_incref(own), payload);
    *kept += (int64_t)payload.len;
    return cut;
}

void spooler_add_sensitive(struct spooler *spooler, enum spool_kind kind, json_t *fields) {
    json_auto_t *own = fields;
    if (!spooler_keeps_sent(spooler))
        return;
    append(spooler, kind, json_incref(own), SPAN(""));
    if (spooler->spool.size > whole_limit(spooler) + (int64_t)SENSITIVE_ROOM)
        fail(spooler, "logLimit",
             "the session has more cookies and masked text than its archive can track; raise "
             "limits.archiveMb");
}

static json_t *describe_start(const struct spooler *spooler) {
    const struct session *session = spooler->session;
    const struct viewport *viewport = &session->plan.settings.viewport;
    return json_pack("{sb ss s{si si} s{ss sI}}", "full", spooler_keeps_all(spooler), "seed",
                     spooler->seed, "viewport", "width", viewport->width, "height",
                     viewport->height, "profile", "context", session->config.profile.context,
                     "version", (json_int_t)session->config.profile.version);
}

static void start(void *user) {
    struct spooler *spooler = user;
    enum archive_mode mode = session_archive_mode(spooler->session);
    struct error err;
    if (mode == ARCHIVE_OFF)
        return;
    AUTO_FD int fd = file_open(SESSION_FOLDER_FD, SPOOL_FILE, O_WRONLY | O_CREAT | O_EXCL, &err);
    if (fd < 0 ||
        !spool_init(&spooler->spool, take_fd(&fd), spooler->session->config.spool_key.hex, &err)) {
        fail(spooler, "logFailed", err.message);
        return;
    }
    spooler->mode = mode;
    crypto_random_hex(spooler->seed, sizeof spooler->seed - 1);
    append(spooler, SPOOL_START, describe_start(spooler), SPAN(""));
}

static void close_spool(void *user) {
    struct spooler *spooler = user;
    spooler->mode = ARCHIVE_OFF;
    spooler->has_failed = true; /* so that a late reply writes nothing */
    drop_fd(&spooler->spool.fd);
}

struct spooler *spooler_new(struct session *session) {
    struct spooler *spooler = memory_new(sizeof *spooler);
    *spooler = (struct spooler){session, ARCHIVE_OFF, .spool.fd = -1};
    return spooler;
}

const struct part spooler_part = {.start = start, .close = close_spool, .free = free};
