/* vitrine-evidence seal UID | pack | downloads | logs | words | audit | verify: the server's slow
 * work on evidence, in a process that holds no key. Every mode but `audit` and `verify` confines
 * itself. Standard input is the request as JSON, and descriptor 3 the folder to work in, or for
 * `logs` and `words` the action log. `seal` prints {"session"} or
 * {"error"}; `pack` and `downloads` print a ZIP, and `logs` an array; `audit` prints audit_check's
 * report, and `verify` that of verify_bundle for the session {"id", "late"}. The verbs in
 * `archive_verbs` get an archive as descriptor 3; `inspect` prints {"about"} or {"error"}. */
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/confine.h"
#include "base/os/file.h"
#include "base/os/landlock.h"
#include "base/os/process.h"
#include "base/text.h"
#include "recorder/evidence/audit_check.h"
#include "recorder/evidence/bundle.h"
#include "recorder/evidence/seal.h"
#include "recorder/log/protocol_log.h"

#include "base/clock.h"
#include "recorder/archive/archive_reader.h"
#include "recorder/archive/archive_views.h"
#include "recorder/evidence/verify.h"
#include "recorder/log/words.h"
#include <locale.h>
#include <time.h>

#define FOLDER_FD 3

static json_t *read_request(struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 256 * MIB};
    return file_read_all(STDIN_FILENO, &text, err) ? json_read_document(bytes_span(&text), err)
                                                   : NULL;
}

static bool seal(uid_t uid) {
    struct error err;
    bool confined = process_drop_privileges(uid, &err) &&
                    landlock_restrict(&(int){FOLDER_FD}, 1, true, &err) &&
                    confine_self(CONFINE_FILES, &err);
    json_auto_t *request = confined ? read_request(&err) : NULL;
    json_t *session = request ? seal_prepare(FOLDER_FD, request, &err) : NULL;
    json_auto_t *result = session ? json_pack("{so}", "session", session)
                                  : json_pack("{so}", "error", json_clean(err.message));
    return json_dumpfd(result, STDOUT_FILENO, JSON_COMPACT) == 0 && session;
}

static bool write_logs(int log_fd, const json_t *request, int out_fd, struct error *err) {
    return protocol_log_write(log_fd, json_text_or(request, "id", ""), out_fd, err);
}

static bool print(const char *what, enum confinement level,
                  bool (*run)(int, const json_t *, int, struct error *)) {
    struct error err;
    bool restricted =
        level != CONFINE_FILES || landlock_restrict(&(int){FOLDER_FD}, 1, false, &err);
    bool confined = restricted && confine_self(level, &err);
    json_auto_t *request = confined ? read_request(&err) : NULL;
    if (request && run(FOLDER_FD, request, STDOUT_FILENO, &err))
        return true;
    log_error("%s: %s", what, err.message);
    return false;
}

static bool inspect_archive(int fd, const json_t *request, int out_fd, struct error *err) {
    (void)request;
    json_t *about = archive_read_about(fd, NULL, err);
    json_auto_t *result = about ? json_pack("{so}", "about", about)
                                : json_pack("{so}", "error", json_clean(err->message));
    AUTO_FREE char *text = json_compact(result);
    return file_write_all(out_fd, span_of(text), err);
}

static const struct {
    const char *name;
    bool (*run)(int, const json_t *, int, struct error *);
} archive_verbs[] = {{"inspect", inspect_archive},
                     {"har", archive_write_har},
                     {"notes", archive_write_notes},
                     {"entry", archive_write_entry}};

#define FOLDER_PATH "/proc/self/fd/3"

static json_t *check_audit(const json_t *request, const struct trust *trust, struct error *err) {
    const char *head = json_text_at(request, "head");
    if (!json_at(request, "copy"))
        return audit_check(FOLDER_PATH, trust, head, err);
    AUTO_FD int log = file_open(FOLDER_FD, json_text_or(request, "copy.log", ""), O_RDONLY, err);
    json_t *report =
        log < 0 ? NULL : audit_check_copy(log, trust, head, json_text_at(request, "copy.problem"));
    json_object_update(report, json_at(request, "copy.about"));
    return report;
}

/* A folder that cannot be read is a finding too. */
static json_t *check_session(const json_t *request, const struct trust *trust, struct error *err) {
    const char *id = json_text_or(request, "id", "");
    AUTO_FREE char *path = memory_format(FOLDER_PATH "/" AUDIT_SESSIONS "/%s", id);
    json_t *report =
        verify_bundle_with(path, trust->keys, trust->count,
                           &(struct verify_options){.late = json_at(request, "late")}, err);
    return report ? report
                  : json_pack("{sb s[] s[{ss so}]}", "ok", false, "sessions", "problems", "file",
                              id, "problem", json_clean(err->message));
}

/* Trusts the data folder's own keys, as the command line does on the server's machine. */
static bool check(json_t *(*run)(const json_t *, const struct trust *, struct error *)) {
    struct error err;
    struct trust trust = {0};
    json_auto_t *request = read_request(&err);
    bool ready = request && trust_add_data_folder(&trust, FOLDER_PATH, &err);
    json_auto_t *report = ready ? run(request, &trust, &err) : NULL;
    if (!report) {
        log_error("check: %s", err.message);
        return false;
    }
    json_put(report, "checkedAt", json_string(clock_format(clock_wall_ms()).text));
    return json_dumpfd(report, STDOUT_FILENO, JSON_COMPACT) == 0;
}

int main(int argc, char **argv) {
    int64_t uid = 0;
    if (!process_prepare())
        return 1;
    tzset();
    if (argc == 3 && text_equals(argv[1], "seal") &&
        text_to_number(span_of(argv[2]), 0, UINT32_MAX, &uid))
        return !seal((uid_t)uid);
    if (argc == 2 && text_equals(argv[1], "pack"))
        return !print("export", CONFINE_FILES, bundle_write);
    if (argc == 2 && text_equals(argv[1], "downloads")) {
        setlocale(LC_CTYPE, "C.UTF-8");
        return !print("downloads", CONFINE_FILES, bundle_write_downloads);
    }
    if (argc == 2 && text_equals(argv[1], "logs"))
        return !print("logs", CONFINE_DESCRIPTORS, write_logs);
    if (argc == 2 && text_equals(argv[1], "words"))
        return !print("words", CONFINE_DESCRIPTORS, words_write);
    for (size_t i = 0; argc == 2 && i < COUNT(archive_verbs); i++)
        if (text_equals(argv[1], archive_verbs[i].name))
            return !print("archive", CONFINE_DESCRIPTORS, archive_verbs[i].run);
    if (argc == 2 && text_equals(argv[1], "audit"))
        return !check(check_audit);
    if (argc == 2 && text_equals(argv[1], "verify"))
        return !check(check_session);
    fputs("vitrine-evidence is started by `vitrine serve`.\n", stderr);
    return 2;
}
