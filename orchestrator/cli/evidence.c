#include "orchestrator/cli/evidence.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/output.h"
#include "orchestrator/cli/trust.h"
#include "recorder/verify.h"

#include <libgen.h>

static bool write_piece(void *fd, struct span piece, struct error *err) {
    return file_write_all(*(int *)fd, piece, err);
}

bool evidence_cli_can_write(const char *path, struct error *err) {
    AUTO_FREE char *copy = memory_text(path);
    struct stat status;
    if (stat(path, &status) == 0)
        return !S_ISDIR(status.st_mode) ||
               error_set(err, ERR_INVALID, "%s is a folder; name a file, such as evidence.zip",
                         path);
    return text_equals(path, "-") || access(dirname(copy), W_OK) == 0 ||
           error_set(err, ERR_INVALID, "cannot write %s: %m; choose another place", path);
}

bool evidence_cli_export(const json_t *ids, const char *path, struct error *err) {
    struct stat status;
    bool in_place =
        text_equals(path, "-") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
    AUTO_FREE char *draft = memory_format("%s.XXXXXX", path);
    AUTO_FD int fd = !in_place                ? mkostemp(draft, O_CLOEXEC)
                     : text_equals(path, "-") ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                              : open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(err, ERR_SYSTEM, "cannot write %s: %m; choose another place", path);
    json_auto_t *body = json_pack("{sO}", "ids", ids);
    AUTO_FREE char *text = json_compact(body);
    bool ok = client_stream(
        &(struct client_request){"POST", "/v1/exports", span_of(text), NULL, write_piece, &fd},
        err);
    if (ok && !in_place && (close(take_fd(&fd)) < 0 || rename(draft, path) < 0))
        ok = error_set(err, ERR_SYSTEM, "cannot write %s: %m", path);
    if (!ok && !in_place)
        unlink(draft);
    return ok;
}

static bool export(struct invocation *call, struct error *err) {
    const char *path = flag_text(call, "output");
    json_auto_t *ids = json_array();
    for (int i = 0; i < call->count; i++)
        json_array_append_new(ids, json_clean_span(span_trim(span_of(call->args[i])), 100));
    if (!evidence_cli_can_write(path, err) || !evidence_cli_export(ids, path, err))
        return false;
    json_auto_t *result = json_pack("{so sO}", "file", json_clean(path), "sessions", ids);
    if (!text_equals(path, "-") && !output_json(call, result))
        output_line(stdout, "Wrote %s. Check it with: vitrine verify %s", path, path);
    return true;
}

static void print_report(const json_t *report) {
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(report, "problems"), index, item)
        output_line(stdout, "FAILED  %s: %s", json_text_at(item, "file"),
                    json_text_at(item, "problem"));
    if (!json_bool_or(report, "ok", false))
        return;
    json_array_foreach (json_object_get(report, "sessions"), index, item) {
        output_line(stdout, "OK  session %s, identity %s, %s", json_text_at(item, "id"),
                    json_text_or(item, "identity", "?"), json_text_or(item, "status", "?"));
        output_line(stdout, "    from %s to %s", json_text_or(item, "startedAt", "(never started)"),
                    json_text_or(item, "endedAt", "?"));
        output_line(stdout, "    %lld files and %lld log entries are as sealed by the key %s",
                    (long long)json_int_or(item, "files", 0),
                    (long long)json_int_or(item, "entries", 0), json_text_or(item, "signer", "?"));
    }
}

static bool verify(struct invocation *call, struct error *err) {
    const char *path = call->args[0];
    struct trust trust = {0};
    if (!trust_load(&trust, json_object_get(call->flags, "key"), err))
        return false;
    json_auto_t *report = verify_bundle(path, trust.keys, trust.count, err);
    if (!report) {
        json_auto_t *unreadable =
            json_pack("{sb s[] s[{so so}]}", "ok", false, "sessions", "problems", "file",
                      json_clean(path), "problem", json_clean(err->message));
        output_json(call, unreadable);
        return error_prefix(err, "%s", path);
    }
    if (!output_json(call, report))
        print_report(report);
    const json_t *first = json_array_get(json_object_get(report, "problems"), 0);
    return !first || error_set(err, ERR_INVALID, "%s does not verify: %s: %s", path,
                               json_text_at(first, "file"), json_text_at(first, "problem"));
}

static const struct flag export_flags[] = {
    {"output", "FILE", "the ZIP to write; - for standard output", 'o', .required = true},
    FLAG_JSON,
    {0},
};

static const struct flag verify_flags[] = {
    {"key", "FILE", "a public key to trust, in place of this machine's", .repeats = true},
    FLAG_JSON,
    {0},
};

const struct command evidence_commands[] = {
    {"export", "ID...", "Write sealed sessions as an evidence bundle", 1, -1, export_flags,
     .run = export},
    {"verify", "FILE", "Check a bundle, zipped or unpacked; needs no server", 1, 1, verify_flags,
     .run = verify},
    {0},
};
