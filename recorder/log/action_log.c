#include "recorder/log/action_log.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#include <errno.h>

void action_chain_init(struct action_chain *chain) {
    *chain = (struct action_chain){.partial.limit = ACTION_LINE_LIMIT};
    memset(chain->head.hex, '0', sizeof chain->head.hex - 1);
}

void action_chain_clear(struct action_chain *chain) {
    bytes_clear(&chain->partial);
}

/* The writer puts seq first and prev last, so a long log is checked at the speed of its hash. */
static bool follow(struct action_chain *chain, struct span line, struct error *err) {
    long long number = chain->seq + 1;
    char start[40], end[80];
    snprintf(start, sizeof start, "{\"seq\":%lld,", number);
    size_t end_len = (size_t)snprintf(end, sizeof end, ",\"prev\":\"%s\"}", chain->head.hex);
    if (!span_starts(line, start))
        return error_set(err, ERR_INVALID,
                         "line %lld is not entry %lld: entries were removed, added or reordered",
                         number, number);
    if (line.len < end_len || !span_equals(span_from(line, line.len - end_len), end))
        return error_set(err, ERR_INVALID,
                         "the chain breaks at line %lld: it, or the line before it, was changed",
                         number);
    chain->seq++;
    chain->size += (int64_t)line.len + 1;
    chain->head = crypto_digest(line);
    if (chain->on_line)
        chain->on_line(chain->user, line);
    return true;
}

bool action_chain_feed(struct action_chain *chain, struct span piece, struct error *err) {
    while (piece.len) {
        struct span line = span_cut(&piece, '\n');
        if (!piece.data || chain->partial.len || line.len > ACTION_LINE_LIMIT) {
            if (!bytes_add(&chain->partial, line, err))
                return error_prefix(err, "line %lld", (long long)chain->seq + 1);
            if (!piece.data)
                break;
            line = bytes_span(&chain->partial);
        }
        if (!follow(chain, line, err))
            return false;
        chain->partial.len = 0;
    }
    return true;
}

static bool feed(void *chain, struct span piece, struct error *err) {
    return action_chain_feed(chain, piece, err);
}

bool action_chain_read(struct action_chain *chain, int fd, struct error *err) {
    return file_pour(fd, feed, chain, err);
}

bool action_line_is(struct span line, const char *type) {
    static const char key[] = ",\"type\":\"";
    const char *at = memmem(line.data, line.len, key, sizeof key - 1);
    if (!at)
        return false;
    struct span rest = span_from(line, (size_t)(at - line.data) + sizeof key - 1);
    return span_equals(span_cut(&rest, '"'), type);
}

void action_log_init(struct action_log *log, int fd, const struct action_chain *chain) {
    *log = (struct action_log){fd, chain->seq, chain->size, chain->head, NULL};
}

static bool write_line(struct action_log *log, struct span line, struct error *err) {
    for (size_t done = 0; done < line.len;) {
        ssize_t n = pwrite(log->fd, line.data + done, line.len - done, log->size + (off_t)done);
        if (n < 0 && errno != EINTR) {
            error_set(err, ERR_SYSTEM, "cannot write the action log: %m");
            return ftruncate(log->fd, log->size) == 0 ? false : error_prefix(err, "torn line");
        }
        done += n < 0 ? 0 : (size_t)n;
    }
    return true;
}

static void sign(json_t *entry, const struct action_log *log) {
    AUTO_FREE char *text = json_compact(entry);
    unsigned char signature[crypto_sign_BYTES];
    crypto_sign_detached(signature, NULL, (unsigned char *)text, strlen(text), log->signer->key);
    AUTO_FREE char *encoded = crypto_base64(signature, sizeof signature);
    json_object_del(entry, "prev");
    json_object_set_new(entry, "signature", json_string(encoded));
    json_object_set_new(entry, "prev", json_string(log->head.hex));
}

bool action_line_is_signed(struct span line, const struct minisign_public *keys, size_t count) {
    static const char start[] = ",\"signature\":\"";
    const size_t encoded = 88, member = sizeof start + encoded,
                 ending = sizeof ",\"prev\":\"\"}" - 1 + 64;
    unsigned char signature[crypto_sign_BYTES];
    if (line.len < member + ending)
        return false;
    size_t before = line.len - member - ending;
    if (!span_starts(span_from(line, before), start) ||
        !crypto_unbase64_exact((struct span){line.data + before + sizeof start - 1, encoded},
                               signature, sizeof signature))
        return false;
    AUTO_FREE unsigned char *text = memcpy(memory_new(before + ending), line.data, before);
    memcpy(text + before, line.data + before + member, ending);
    for (size_t i = 0; i < count; i++)
        if (crypto_sign_verify_detached(signature, text, before + ending, keys[i].key) == 0)
            return true;
    return false;
}

bool action_log_append(struct action_log *log, const struct action *action, int64_t wall_ms,
                       int64_t ms, json_t *fields, struct error *err) {
    json_auto_t *entry =
        json_pack("{sI ss sI ss ss* ss ss}", "seq", (json_int_t)log->seq + 1, "time",
                  clock_format(wall_ms).text, "ms", (json_int_t)ms, "actor", action->actor, "key",
                  action->key, "source", action->source, "type", action->type);
    json_object_del(fields, "prev");
    json_object_update_missing(entry, fields);
    json_decref(fields);
    if (ms < 0)
        json_object_del(entry, "ms");
    json_object_set_new(entry, "prev", json_string(log->head.hex));
    if (log->signer)
        sign(entry, log);
    AUTO_FREE char *text = json_compact(entry);
    struct span line = span_of(text);
    if (!entry || line.len > ACTION_LINE_LIMIT)
        return error_set(err, ERR_TOO_LARGE, "an entry of the action log is over 256 KiB");
    bool is_exempt = log->signer || text_equals(action->type, "session.end");
    if (!is_exempt && log->size + (int64_t)line.len >= ACTION_LOG_LIMIT)
        return error_set(err, ERR_LIMIT, "the action log has reached 1 GiB; use shorter sessions");
    struct digest head = crypto_digest(line);
    text[line.len++] = '\n'; /* in place of the NUL */
    if (!write_line(log, line, err))
        return false;
    *log = (struct action_log){log->fd, log->seq + 1, log->size + (int64_t)line.len, head,
                               log->signer};
    return true;
}
