#include "recorder/evidence/audit_head.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#include <sys/file.h>

/* The head has the form of the entry that would come next, and a type that no entry has. */
bool audit_head_write(int data_fd, const struct audit_head *head,
                      const struct minisign_secret *signer, struct error *err) {
    AUTO_FD int fd = file_open(data_fd, AUDIT_HEAD, O_WRONLY | O_CREAT, err);
    struct action_log line = {fd, head->seq, 0, head->hash, signer};
    if (fd < 0)
        return false;
    flock(fd, LOCK_EX);
    struct action action = {"system", NULL, "server", AUDIT_HEAD};
    json_t *fields = json_pack("{sI}", "size", (json_int_t)head->size);
    if (!action_log_append(&line, &action, clock_wall_ms(), -1, fields, err))
        return false;
    return ftruncate(fd, line.size) == 0 ||
           error_set(err, ERR_SYSTEM, "cannot write " AUDIT_HEAD ": %m");
}

bool audit_head_read(int data_fd, const struct trust *trust, struct audit_head *head,
                     struct error *err) {
    AUTO_FD int fd = file_open(data_fd, AUDIT_HEAD, O_RDONLY, err);
    AUTO_BYTES struct bytes text = {.limit = 4 * KIB};
    if (fd < 0)
        return false;
    flock(fd, LOCK_SH);
    if (!file_read_all(fd, &text, err))
        return false;
    struct span rest = bytes_span(&text), line = span_cut(&rest, '\n');
    json_auto_t *entry = json_loadb(line.data, line.len, 0, NULL);
    if (!text_equals(json_text_at(entry, "type"), AUDIT_HEAD) ||
        !action_line_is_signed(line, trust->keys, trust->count))
        return error_set(err, ERR_INVALID, "is not signed by a trusted key");
    head->seq = json_int_or(entry, "seq", 1) - 1;
    head->size = json_int_or(entry, "size", 0);
    TEXT_SET(head->hash.hex, json_text_or(entry, "prev", ""));
    return true;
}

bool audit_head_is_in(const struct audit_head *head, int log_fd, struct error *err) {
    size_t len =
        (size_t)head->size < ACTION_LINE_LIMIT + 2 ? (size_t)head->size : ACTION_LINE_LIMIT + 2;
    AUTO_FREE char *tail = memory_new(len + 1);
    if (len && pread(log_fd, tail, len, head->size - (off_t)len) == (ssize_t)len &&
        tail[len - 1] == '\n') {
        const char *before = memrchr(tail, '\n', len - 1), *start = before ? before + 1 : tail;
        struct span line = {start, (size_t)(tail + len - 1 - start)};
        if (text_equals(crypto_digest(line).hex, head->hash.hex))
            return true;
    }
    return error_set(err, ERR_CONFLICT,
                     "was cut short or changed: the server had written it up to entry %lld",
                     (long long)head->seq);
}
