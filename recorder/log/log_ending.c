#include "recorder/log/log_ending.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

bool log_ending_leave(int dir_fd, const struct action *action, int64_t ms, json_t *fields,
                      struct error *err) {
    json_auto_t *left =
        json_pack("{ss ss* ss sI sO}", "actor", action->actor, "key", action->key, "time",
                  clock_format(clock_wall_ms()).text, "ms", (json_int_t)ms, "fields", fields);
    AUTO_FREE char *text = json_compact(left);
    return file_write(dir_fd, LOG_ENDING_FILE, span_of(text), err);
}

void log_ending_init(struct log_ending *ending) {
    *ending = (struct log_ending){json_object(), json_object()};
}

void log_ending_clear(struct log_ending *ending) {
    json_decref(ending->unfinished);
    json_decref(ending->saves);
}

static char *key_of_save(const json_t *save) {
    return memory_format("%s %lld %s", json_text_or(save, "reason", ""),
                         (long long)json_int_or(save, "version", 0),
                         json_text_or(save, "failed", ""));
}

void log_ending_note(struct log_ending *ending, struct span line) {
    bool begins = action_line_is(line, "download.start") || action_line_is(line, "upload.start");
    bool ends = action_line_is(line, "download") || action_line_is(line, "upload");
    if (!begins && !ends && !action_line_is(line, "profile.save"))
        return;
    json_auto_t *entry = json_loadb(line.data, line.len, JSON_ALLOW_NUL, NULL);
    AUTO_FREE char *key = key_of_save(entry);
    if (begins)
        json_object_set(ending->unfinished, json_text_or(entry, "id", ""), entry);
    else if (ends)
        json_object_del(ending->unfinished, json_text_or(entry, "id", ""));
    else
        json_object_set_new(ending->saves, key, json_true());
}

/* The ending that the host left, or NULL if there is none that is whole. */
static json_t *left_by_host(int dir_fd) {
    AUTO_BYTES struct bytes text = {.limit = ACTION_LINE_LIMIT / 2};
    struct error ignored;
    if (!file_read(dir_fd, LOG_ENDING_FILE, &text, &ignored))
        return NULL;
    json_auto_t *left = json_loadb(text.data, text.len, JSON_ALLOW_NUL, NULL);
    if (!json_text_at(left, "actor") || !json_text_at(left, "fields.reason"))
        return NULL;
    return clock_parse(json_text_or(left, "time", "")) >= 0 ? json_incref(left) : NULL;
}

/* Makes the ending for a host that died. Its time is that of the later of the last entry and
 * the video's end. */
static json_t *recovered(struct span last_line, const json_t *given, int64_t video_ms) {
    json_auto_t *last = json_loadb(last_line.data, last_line.len, JSON_ALLOW_NUL, NULL);
    int64_t last_ms = json_int_or(last, "ms", 0), ms = video_ms > last_ms ? video_ms : last_ms;
    int64_t wall_ms = clock_parse(json_text_or(last, "time", ""));
    json_t *fields = json_deep_copy(given) ?: json_object();
    json_put(fields, "recovered", json_true());
    return json_pack("{ss ss sI so}", "actor", "system", "time",
                     clock_format(wall_ms < 0 ? clock_wall_ms() : wall_ms + ms - last_ms).text,
                     "ms", (json_int_t)ms, "fields", fields);
}

/* Takes `fields`. Every entry that is added has the time of the end. */
static bool append(struct action_log *log, const json_t *end, const struct action *action,
                   json_t *fields, struct error *err) {
    return action_log_append(log, action, clock_parse(json_text_at(end, "time")),
                             json_int_or(end, "ms", 0), fields, err);
}

static bool add_unfinished(struct action_log *log, const json_t *end, const json_t *start,
                           struct error *err) {
    bool is_download = text_equals(json_text_at(start, "type"), "download.start");
    struct action action = {json_text_or(start, "actor", "page"), json_text_at(start, "key"),
                            "relay", is_download ? "download" : "upload"};
    return append(log, end, &action,
                  json_pack("{sO* sO* sO* si sn ss ss sb}", "url", json_at(start, "url"), "id",
                            json_at(start, "id"), "name", json_at(start, "name"), "size", 0,
                            "sha256", "verdict", "failed", "reason",
                            is_download ? "the session's host stopped before it was complete"
                                        : "the session's host stopped while it was being judged",
                            "recovered", true),
                  err) ||
           err->kind == ERR_LIMIT; /* a full log still gets its end */
}

static bool add_save(struct action_log *log, const json_t *end, const json_t *save,
                     const json_t *session, struct error *err) {
    bool asked = text_equals(json_text_at(save, "reason"), "checkpoint");
    struct action action = {asked ? "agent" : "system", asked ? json_text_at(session, "key") : NULL,
                            "relay", "profile.save"};
    return append(log, end, &action, json_deep_copy(save), err) || err->kind == ERR_LIMIT;
}

bool log_ending_write(const struct log_ending *ending, int dir_fd, int fd,
                      const struct action_chain *chain, struct span last, const json_t *request,
                      int64_t video_ms, struct error *err) {
    json_auto_t *end =
        left_by_host(dir_fd) ?: recovered(last, json_at(request, "ending"), video_ms);
    struct stat status = {0};
    if (fstat(fd, &status) == 0 && status.st_size > chain->size)
        json_put(end, "fields.discardedBytes", json_integer(status.st_size - chain->size));
    if (ftruncate(fd, chain->size) < 0)
        return error_set(err, ERR_SYSTEM, "cannot repair the action log: %m");
    struct action_log log;
    action_log_init(&log, fd, chain);
    const char *id;
    size_t index;
    json_t *item;
    json_object_foreach (ending->unfinished, id, item)
        if (!add_unfinished(&log, end, item, err))
            return false;
    json_array_foreach (json_at(request, "saves"), index, item) {
        AUTO_FREE char *key = key_of_save(item);
        if (!json_object_get(ending->saves, key) &&
            !add_save(&log, end, item, json_at(request, "session"), err))
            return false;
    }
    struct action action = {json_text_at(end, "actor"), json_text_at(end, "key"), "relay",
                            "session.end"};
    if (!append(&log, end, &action, json_incref(json_at(end, "fields")), err))
        return false;
    /* The entry has to be on disk before the seal removes the file that the host left. */
    return fdatasync(fd) == 0 || error_set(err, ERR_SYSTEM, "cannot write the action log: %m");
}
