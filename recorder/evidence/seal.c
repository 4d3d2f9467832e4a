#include "recorder/evidence/seal.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "base/version.h"
#include "recorder/archive/archive_reader.h"
#include "recorder/archive/archive_seal.h"
#include "recorder/archive/notes.h"
#include "recorder/evidence/bag.h"
#include "recorder/evidence/report.h"
#include "recorder/log/action_log.h"
#include "recorder/log/log_ending.h"
#include "recorder/video/mp4.h"

#include <sys/file.h>

#define WRITER_WAIT_MS 20000
#define SEALER_WAIT_MS 120000

struct sealing {
    int dir_fd;
    json_t *session, *end;
    struct summary summary;
    struct log_ending ending;
    struct bytes last_line, manifest;
    int64_t payload_bytes, payload_count;
};

/* A writer holds a lock on its file for as long as it lives. */
static bool lock_when_free(int fd, const char *name, int limit_ms, struct error *err) {
    for (int waited_ms = 0; flock(fd, LOCK_EX | LOCK_NB) < 0; waited_ms += 5) {
        if (waited_ms >= limit_ms)
            return error_set(err, ERR_CONFLICT, "%s is still being written", name);
        usleep(5000);
    }
    return true;
}

static int open_when_free(int dir_fd, const char *path, int flags, struct error *err) {
    AUTO_FD int fd = file_open(dir_fd, path, O_RDWR | flags, err);
    return fd >= 0 && lock_when_free(fd, path, WRITER_WAIT_MS, err) ? take_fd(&fd) : -1;
}

static void on_log_line(void *user, struct span line) {
    struct sealing *sealing = user;
    struct error err;
    sealing->last_line.len = 0;
    bytes_add(&sealing->last_line, line, &err);
    summary_add(&sealing->summary, line);
    log_ending_note(&sealing->ending, line);
}

struct reading {
    struct action_chain *chain;
    bool past_end;
};

/* No entry holds a zero byte. It marks a block that a power cut kept from the disk, and the log
 * ends there even if later blocks arrived. */
static bool feed_chain(void *user, struct span piece, struct error *err) {
    struct reading *reading = user;
    if (reading->past_end)
        return true;
    struct span written = span_cut(&piece, '\0');
    reading->past_end = piece.data != NULL;
    return action_chain_feed(reading->chain, written, err);
}

static bool close_log(struct sealing *sealing, int fd, const json_t *request, int64_t video_ms,
                      struct error *err) {
    __attribute__((cleanup(action_chain_clear))) struct action_chain chain;
    action_chain_init(&chain);
    chain.on_line = on_log_line;
    chain.user = sealing;
    /* A torn last line is cut off below. A break with entries after it is no accident, and a seal
     * would vouch for a log that was tampered with. */
    if (!file_pour(fd, feed_chain, &(struct reading){&chain, false}, err))
        return error_prefix(err, BAG_ACTIONS);
    struct span last = bytes_span(&sealing->last_line);
    if (!action_line_is(last, "session.end")) {
        if (!log_ending_write(&sealing->ending, sealing->dir_fd, fd, &chain, last, request,
                              video_ms, err))
            return false;
        chain.partial.len = 0;
        if (lseek(fd, chain.size, SEEK_SET) < 0)
            return error_set(err, ERR_SYSTEM, "cannot read the action log: %m");
        if (!action_chain_read(&chain, fd, err))
            return error_prefix(err, BAG_ACTIONS);
        last = bytes_span(&sealing->last_line);
    }
    sealing->end = json_loadb(last.data, last.len, 0, NULL);
    json_put(sealing->session, "log",
             json_pack("{sI ss}", "entries", (json_int_t)chain.seq, "head", chain.head.hex));
    return ftruncate(fd, chain.size) == 0 ||
           error_set(err, ERR_SYSTEM, "cannot repair the action log: %m");
}

/* Copies into the session's record what the log says. */
static void complete_session(const struct sealing *sealing, int64_t end_ms, int64_t video_ms) {
    json_t *session = sealing->session;
    json_object_set(session, "status", json_object_get(sealing->end, "status"));
    json_object_set(session, "endReason", json_object_get(sealing->end, "reason"));
    json_object_set(session, "endMessage", json_object_get(sealing->end, "message"));
    json_object_set(session, "endedAt", json_object_get(sealing->end, "time"));
    json_object_set(session, "usage", json_object_get(sealing->end, "usage"));
    json_object_set(session, "startedAt", json_object_get(sealing->summary.start, "time"));
    json_object_set(session, "browser", json_object_get(sealing->summary.start, "browser"));
    json_object_set(session, "files", sealing->summary.files);
    json_put(session, "sites", json_array());
    const char *host;
    json_t *site;
    json_object_foreach (sealing->summary.sites, host, site)
        json_array_append(json_object_get(session, "sites"), site);
    json_put(session, "habits", json_array());
    const char *habit;
    json_t *present;
    json_object_foreach (sealing->summary.habits, habit, present)
        json_array_append_new(json_at(session, "habits"), json_string(habit));
    json_object_set(session, "flags", sealing->summary.flags);
    json_put(session, "usage.requests", json_integer(sealing->summary.requests));
    json_put(session, "usage.downloads", json_integer(sealing->summary.downloads));
    json_put(session, "usage.refusals", json_integer(sealing->summary.refusals));
    json_put(session, "usage.durationMs", json_integer(end_ms));
    json_put(session, "video",
             video_ms ? json_pack("{sI}", "durationMs", (json_int_t)video_ms) : json_null());
}

/* The log's readers need the archive's notes, so this comes before the log is read. */
static bool close_archive(struct sealing *sealing, const json_t *request, struct error *err) {
    if (!archive_seal(sealing->dir_fd, BAG_ARCHIVE, request, err))
        return false;
    AUTO_FD int fd = file_open(sealing->dir_fd, BAG_ARCHIVE, O_RDONLY, err);
    if (fd < 0)
        return err->kind == ERR_NOT_FOUND;
    AUTO_BYTES struct bytes notes = {.limit = SIZE_MAX / 4};
    json_auto_t *about = archive_read_about(fd, &notes, err);
    if (!about)
        return false;
    json_t *archive = json_pack("{sO}", "mode", json_at(about, "mode"));
    json_object_update(archive, json_at(about, "counts"));
    json_put(sealing->session, "archive", archive);
    sealing->summary.notes = notes_by_seq(bytes_span(&notes));
    return true;
}

static bool close_records(struct sealing *sealing, const json_t *request, struct error *err) {
    AUTO_FD int log = open_when_free(sealing->dir_fd, BAG_ACTIONS, O_CREAT, err);
    if (log < 0 || !close_archive(sealing, request, err))
        return false;
    AUTO_FD int video = open_when_free(sealing->dir_fd, BAG_VIDEO, 0, err);
    int64_t video_ms = 0;
    if (video < 0 && err->kind != ERR_NOT_FOUND)
        return false;
    if (video >= 0 && !mp4_repair(video, 0, &video_ms, err))
        return false;
    if (!close_log(sealing, log, request, video_ms, err))
        return false;
    int64_t end_ms = json_int_or(sealing->end, "ms", 0);
    if (video >= 0 && !mp4_repair(video, end_ms, &video_ms, err))
        return false;
    complete_session(sealing, end_ms, video_ms);
    return true;
}

static bool belongs(const struct sealing *sealing, const char *path) {
    static const char *const always[] = {BAG_SESSION, BAG_POLICY,  BAG_ACTIONS,
                                         BAG_REPORT,  BAG_ARCHIVE, NULL};
    size_t index;
    json_t *file;
    json_array_foreach (sealing->summary.files, index, file)
        if (text_equals(json_text_at(file, "path"), path))
            return text_starts(path, BAG_FILES "/") && text_is_name(path + sizeof BAG_FILES);
    return text_listed(path, always) ||
           (text_equals(path, BAG_VIDEO) && json_at(sealing->session, "video.durationMs"));
}

/* What the log does not account for, such as a download that was cut off, is no evidence. */
static bool add_to_manifest(void *user, const struct file_entry *entry, struct error *err) {
    struct sealing *sealing = user;
    AUTO_FREE char *path = memory_format(BAG_DATA "/%s", entry->path);
    if (S_ISDIR(entry->stat.st_mode)) {
        unlinkat(entry->dir_fd, entry->name, AT_REMOVEDIR); /* if it is empty */
        return true;
    }
    if (!S_ISREG(entry->stat.st_mode) || !belongs(sealing, path))
        return file_remove_tree(entry->dir_fd, entry->name, err);
    AUTO_FD int fd = file_open(entry->dir_fd, entry->name, O_RDONLY, err);
    struct digest digest;
    if (fd < 0 || !file_digest(fd, &digest, err))
        return false;
    if (fsync(fd) < 0 || fsync(entry->dir_fd) < 0)
        return error_set(err, ERR_SYSTEM, "cannot write %s: %m", path);
    sealing->payload_bytes += entry->stat.st_size;
    sealing->payload_count++;
    return bytes_format(&sealing->manifest, err, "%s  %s\n", digest.hex, path);
}

static bool write_json(int dir_fd, const char *path, const json_t *value, struct error *err) {
    AUTO_FREE char *text = json_pretty(value);
    return file_write(dir_fd, path, span_of(text), err);
}

static bool write_report(const struct sealing *sealing, const json_t *policy, struct error *err) {
    AUTO_BYTES struct bytes stills = {.limit = REPORT_STILLS_LIMIT}, page = {.limit = 1024 * MIB};
    file_read(sealing->dir_fd, REPORT_STILLS, &stills, err); /* a report can do without them */
    return report_write(sealing->session, policy, &sealing->summary, bytes_span(&stills), &page,
                        err) &&
           file_write(sealing->dir_fd, BAG_REPORT, bytes_span(&page), err);
}

static bool write_tags(struct sealing *sealing, struct error *err) {
    AUTO_FREE char *info =
        memory_format("Bag-Software-Agent: Vitrine " VITRINE_VERSION "\nBagging-Date: %.10s\n"
                      "External-Identifier: %s\nPayload-Oxum: %lld.%lld\n",
                      clock_format(clock_wall_ms()).text, json_text_or(sealing->session, "id", ""),
                      (long long)sealing->payload_bytes, (long long)sealing->payload_count);
    const struct {
        const char *name;
        struct span content;
    } tags[] = {
        {BAG_INFO, span_of(info)},
        {BAG_DECLARATION, SPAN("BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n")},
        {BAG_MANIFEST, bytes_span(&sealing->manifest)},
    };
    AUTO_BYTES struct bytes manifest = {.limit = 4 * KIB};
    for (size_t i = 0; i < COUNT(tags); i++)
        if (!file_replace(sealing->dir_fd, tags[i].name, tags[i].content, 0600, err) ||
            !bytes_format(&manifest, err, "%s  %s\n", crypto_digest(tags[i].content).hex,
                          tags[i].name))
            return false;
    return file_replace(sealing->dir_fd, BAG_TAG_MANIFEST, bytes_span(&manifest), 0600, err);
}

static bool remove_unless_data(void *user, const struct file_entry *entry, struct error *err) {
    (void)user;
    return text_equals(entry->name, BAG_DATA) || file_remove_tree(entry->dir_fd, entry->name, err);
}

static bool make_bag(struct sealing *sealing, const json_t *request, struct error *err) {
    int dir_fd = sealing->dir_fd;
    const json_t *policy = json_object_get(request, "policy");
    /* The sealer of a server that was killed may still be at work. */
    if (!lock_when_free(dir_fd, "the session's folder", SEALER_WAIT_MS, err))
        return false;
    AUTO_FD int data = file_make_folder(dir_fd, BAG_DATA, err);
    if (data < 0 || !close_records(sealing, request, err))
        return false;
    /* The report takes its stills from beside the data folder, so it comes before the clean-up. */
    if (!write_report(sealing, policy, err) || !file_walk(dir_fd, 1, remove_unless_data, NULL, err))
        return false;
    if (!write_json(dir_fd, BAG_SESSION, sealing->session, err) ||
        !write_json(dir_fd, BAG_POLICY, policy, err))
        return false;
    return file_walk(data, FILE_MAX_DEPTH, add_to_manifest, sealing, err) &&
           write_tags(sealing, err);
}

json_t *seal_prepare(int dir_fd, const json_t *request, struct error *err) {
    json_auto_t *session = json_pack("{si}", "formatVersion", BAG_FORMAT_VERSION);
    json_auto_t *record = json_deep_copy(json_object_get(request, "session"));
    json_object_update(session, record);
    json_put(session, "sealed", json_true());
    struct sealing sealing = {dir_fd, session, .last_line.limit = ACTION_LINE_LIMIT,
                              .manifest.limit = BAG_TEXT_LIMIT};
    summary_init(&sealing.summary);
    log_ending_init(&sealing.ending);
    bool ok = make_bag(&sealing, request, err);
    json_decref(sealing.end);
    summary_clear(&sealing.summary);
    log_ending_clear(&sealing.ending);
    bytes_clear(&sealing.last_line);
    bytes_clear(&sealing.manifest);
    return ok ? json_incref(session) : NULL;
}
