#include "orchestrator/cli/commands/evidence.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/commands/sessions.h"
#include "orchestrator/cli/output.h"
#include "orchestrator/data/settings.h"
#include "recorder/evidence/verify.h"

#include <libgen.h>

#define PROGRESS_MS 250

struct download {
    int fd;
    bool show_progress;
    int64_t bytes, shown_steady_ms;
};

static void print_progress(struct download *download, const char *ending) {
    download->shown_steady_ms = clock_steady_ms();
    if (download->show_progress)
        fprintf(stderr, "\rExported %.1f MB%s", (double)download->bytes / 1e6, ending);
}

static bool write_piece(void *user, struct span piece, struct error *err) {
    struct download *download = user;
    download->bytes += (int64_t)piece.len;
    if (clock_steady_ms() - download->shown_steady_ms >= PROGRESS_MS)
        print_progress(download, "");
    return file_write_all(download->fd, piece, err);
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

static int open_in_place(const char *path) {
    return text_equals(path, "-") ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                  : open(path, O_WRONLY | O_CLOEXEC);
}

bool evidence_cli_download(struct client_request request, const char *path, bool show_progress,
                           struct error *err) {
    struct stat status;
    bool in_place =
        text_equals(path, "-") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
    AUTO_FREE char *draft = memory_format("%s.XXXXXX", path);
    AUTO_FD int fd = in_place ? open_in_place(path) : mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return error_set(err, ERR_SYSTEM, "cannot write %s: %m; choose another place", path);
    struct download download = {fd, show_progress, 0, 0};
    request.sink = write_piece;
    request.user = &download;
    bool ok = client_stream(&request, err);
    print_progress(&download, "\n");
    if (ok && !in_place && (close(take_fd(&fd)) < 0 || rename(draft, path) < 0))
        ok = error_set(err, ERR_SYSTEM, "cannot write %s: %m", path);
    if (!ok && !in_place)
        unlink(draft);
    return ok;
}

bool evidence_cli_export(const json_t *ids, const json_t *query, const char *path,
                         bool show_progress, struct error *err) {
    json_auto_t *body =
        json_pack("{sO sO*}", "ids", ids, "query", json_object_size(query) ? query : NULL);
    AUTO_FREE char *text = json_compact(body);
    return evidence_cli_download(
        (struct client_request){.method = "POST", .path = "/v1/exports", .body = span_of(text)},
        path, show_progress, err);
}

/* Sessions that are running or erased have nothing to export, so it only prints their ids. */
static bool add_found(json_t *ids, const json_t *filter, struct error *err) {
    json_auto_t *query = json_deep_copy(filter);
    json_put(query, "limit", json_string("1000"));
    for (size_t count = 1; count;) {
        json_auto_t *page = sessions_cli_find(query, err);
        json_t *session;
        if (!page)
            return false;
        json_array_foreach (page, count, session) {
            json_object_set(query, "before", json_at(session, "id"));
            if (json_bool_or(session, "sealed", false) && !json_at(session, "erased.time"))
                json_array_insert(ids, 0, json_at(session, "id"));
            else
                output_line(stderr, "Left out, as it is %s: %s",
                            json_at(session, "erased.time") ? "erased" : "not sealed",
                            json_text_or(session, "id", ""));
        }
    }
    return json_array_size(ids) ||
           error_set(err, ERR_NOT_FOUND,
                     "no sealed session matches; try the filter with `vitrine session list`");
}

static bool export(struct invocation *call, struct error *err) {
    const char *path = flag_text(call, "output");
    json_auto_t *ids = json_array();
    for (int i = 0; i < call->count; i++)
        json_array_append_new(ids, json_clean_span(span_trim(span_of(call->args[i])), 100));
    json_auto_t *query = sessions_cli_filter(call);
    if (!call->count == !json_object_size(query))
        return error_set(err, ERR_INVALID,
                         "give either session ids, or a filter such as --identity NAME") ||
               command_misused(call);
    if (!evidence_cli_can_write(path, err))
        return false;
    if (!call->count && !add_found(ids, query, err))
        return false;
    bool show_progress = flag_is_set(call, "progress") || isatty(STDERR_FILENO);
    if (!evidence_cli_export(ids, query, path, show_progress, err))
        return false;
    json_auto_t *result = json_pack("{so sO}", "file", json_clean(path), "sessions", ids);
    if (!text_equals(path, "-") && !output_json(call, result))
        output_line(stdout, "Wrote %s. Check it with: vitrine verify %s", path, path);
    return true;
}

static void print_timestamp(const json_t *stamp) {
    if (!json_is_object(stamp)) {
        puts("    it has no timestamp, so only the server's clock says when it was made");
        return;
    }
    const char *authority = json_text_at(stamp, "authority");
    output_line(stdout, "    its RFC 3161 timestamp%s says that it existed by %s",
                json_bool_or(stamp, "late", false) ? ", which came after the seal," : "",
                json_text_at(stamp, "time"));
    if (authority)
        output_line(stdout, "    that is signed by the trusted authority %s", authority);
    else
        puts("    who gave that timestamp is not checked; pass the authority's certificate with "
             "--tsa-ca");
}

static void print_report(const json_t *report) {
    size_t index;
    json_t *item;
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
        print_timestamp(json_at(item, "timestamp"));
    }
}

bool evidence_cli_trust(const struct invocation *call, struct trust *trust, struct error *err) {
    const json_t *paths = json_object_get(call->flags, "key");
    for (size_t i = 0; i < json_array_size(paths); i++)
        if (!trust_add_file(trust, json_string_value(json_array_get(paths, i)), err))
            return false;
    AUTO_FREE char *folder = settings_data_folder();
    return paths || trust_add_data_folder(trust, folder ? folder : "", err) ||
           error_set(err, err->kind,
                     "no key is trusted (%s); get " TRUST_CURRENT
                     " from the server's operator, and pass it with --key",
                     err->message);
}

bool evidence_cli_judge(const struct invocation *call, const char *subject, const json_t *report,
                        struct error *err) {
    const json_t *problems = json_object_get(report, "problems"),
                 *first = json_array_get(problems, 0);
    for (size_t i = 0; i < json_array_size(problems) && !flag_is_set(call, "json"); i++)
        output_line(stdout, "FAILED  %s: %s", json_text_at(json_array_get(problems, i), "file"),
                    json_text_at(json_array_get(problems, i), "problem"));
    return !first || error_set(err, ERR_INVALID, "%s does not verify: %s: %s", subject,
                               json_text_at(first, "file"), json_text_at(first, "problem"));
}

static bool verify(struct invocation *call, struct error *err) {
    const char *path = call->args[0];
    struct trust trust = {0};
    if (!evidence_cli_trust(call, &trust, err))
        return false;
    const char *certificates = flag_text(call, "tsa-ca");
    struct verify_options options = {0};
    if (certificates && !(options.authorities = authorities_read(certificates, err)))
        return error_prefix(err, "--tsa-ca");
    json_auto_t *report = verify_bundle_with(path, trust.keys, trust.count, &options, err);
    authorities_free(options.authorities);
    if (!report) {
        json_auto_t *unreadable =
            json_pack("{sb s[] s[{so so}]}", "ok", false, "sessions", "problems", "file",
                      json_clean(path), "problem", json_clean(err->message));
        output_json(call, unreadable);
        return error_prefix(err, "%s", path);
    }
    if (!output_json(call, report))
        print_report(report);
    return evidence_cli_judge(call, path, report, err);
}

static const struct flag export_flags[] = {
    {"output", "FILE", "the ZIP to write; - for standard output", 'o', .required = true},
    FILTER_FLAGS,
    {"progress", .help = "show progress even when the output is no terminal"},
    FLAG_JSON,
    {0},
};

static const struct flag verify_flags[] = {
    {"key", "FILE", "a public key to trust, in place of this machine's", .repeats = true},
    {"tsa-ca", "FILE",
     .help = "demand a timestamp from an authority with a certificate in this file"},
    FLAG_JSON,
    {0},
};

const struct command evidence_commands[] = {
    {"export", "[ID...]", "Write sealed sessions, by id or by filter, as an evidence bundle", 0, -1,
     export_flags, .run = export},
    {"verify", "FILE", "Check a bundle, zipped or unpacked; needs no server", 1, 1, verify_flags,
     .run = verify},
    {0},
};
