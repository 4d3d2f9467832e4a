/* The commands that read a session's archive, and `vitrine rerun`. */
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/commands/evidence.h"
#include "orchestrator/cli/commands/sessions.h"
#include "orchestrator/cli/output.h"
#include "recorder/evidence/bag.h"
#include "recorder/evidence/bundle_extract.h"
#include "recorder/log/narrate.h"

#include <sys/mman.h>

#define CONTENT_LIMIT (1024 * MIB)

static bool save_archive(struct invocation *call, struct error *err) {
    const char *file = flag_text(call, "output");
    AUTO_FREE char *path = client_path("/v1/sessions/%s/archive?format=%s", call->args[0],
                                       flag_is_set(call, "har") ? "har" : "wacz");
    return evidence_cli_can_write(file, err) &&
           evidence_cli_download((struct client_request){.method = "GET", .path = path}, file,
                                 false, err);
}

static bool show_content(struct invocation *call, struct error *err) {
    AUTO_FREE char *path =
        client_path("/v1/sessions/%s/archive?format=entry&seq=%s", call->args[0], call->args[1]);
    AUTO_BYTES struct bytes content = {.limit = CONTENT_LIMIT};
    if (!client_stream(
            &(struct client_request){"GET", path, .sink = client_collect, .user = &content}, err))
        return false;
    if (!content.len)
        return error_set(
            err, ERR_NOT_FOUND,
            "that entry sent and ran nothing; `vitrine session log` shows those that did");
    if (!isatty(STDOUT_FILENO))
        return file_write_all(STDOUT_FILENO, bytes_span(&content), err);
    json_auto_t *text = json_clean_span(bytes_span(&content), 3 * content.len);
    text_print_lines(stdout, json_string_value(text), "\n");
    putchar('\n');
    return true;
}

static bool write_piece(void *fd, struct span piece, struct error *err) {
    return file_write_all(*(int *)fd, piece, err);
}

static int open_video(const char *source, struct error *err) {
    if (sessions_cli_is_bundle(source))
        return bundle_extract(source, BAG_VIDEO, err);
    AUTO_FREE char *path = client_path("/v1/sessions/%s/video", source);
    AUTO_FD int fd = memfd_create("video", MFD_CLOEXEC);
    return client_stream(&(struct client_request){"GET", path, .sink = write_piece, .user = &fd},
                         err)
               ? take_fd(&fd)
               : -1;
}

static void on_picture(void *jpeg, int status, struct span output) {
    if (!status)
        bytes_add(jpeg, output, &(struct error){0});
}

static bool save_picture(const char *source, int64_t ms, const char *path, struct error *err) {
    AUTO_FD int video = open_video(source, err);
    AUTO_FREE char *moment = memory_format("%lld", (long long)ms);
    AUTO_BYTES struct bytes jpeg = {.limit = CONTENT_LIMIT};
    const char *argv[] = {"vitrine-recorder", "--picture", moment, NULL};
    if (video < 0 || !process_run(uv_default_loop(), argv, SPAN(""), video, on_picture, &jpeg, err))
        return false;
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    if (!jpeg.len)
        return error_set(err, ERR_INVALID, "the video is damaged");
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return fd >= 0 ? file_write_all(fd, bytes_span(&jpeg), err)
                   : error_set(err, ERR_SYSTEM, "cannot write %s: %m", path);
}

static void show_picture(const struct invocation *call, const char *id, const char *which,
                         const char *source, int64_t ms) {
    AUTO_FREE char *path =
        memory_format("%s/%s-%s.jpg", flag_text(call, "pictures") ?: ".", id, which);
    struct error err;
    if (save_picture(source, ms, path, &err))
        output_line(stdout, "Picture of the %s session: %s", which, path);
    else
        output_line(stdout, "No picture of the %s session: %s", which, err.message);
}

static void keep_result(void *user, struct span line, const json_t *entry) {
    (void)line;
    if (text_has_word("rerun.result session.end", json_text_or(entry, "type", "")))
        json_object_set_new(user, json_text_at(entry, "type"), json_deep_copy(entry));
}

static bool rerun(struct invocation *call, struct error *err) {
    const char *source = call->args[0], *folder = flag_text(call, "pictures");
    json_auto_t *options = json_pack("{sb sb so*}", "repeat", true, "keepAlive", true, "identity",
                                     json_clean(flag_text(call, "identity")));
    if ((folder && !file_make_path(folder, err)) ||
        !flag_put_number(call, "timeout", options, "timeout", err))
        return false;
    json_auto_t *session = sessions_cli_rerun(source, options, err), *entries = json_object();
    const char *id = json_text_at(session, "id");
    if (!id || !client_read_log(id, 0, true, keep_result, entries, err))
        return false;
    json_auto_t *sealed = sessions_cli_end(id, err);
    const json_t *result = json_object_get(entries, "rerun.result");
    if (!sealed)
        return false;
    if (!result)
        return error_set(err, ERR_UNAVAILABLE, "the re-run %s ended before its last step: %s", id,
                         json_text_or(sealed, "endMessage",
                                      narrate_ending(json_text_or(sealed, "endReason", ""))));
    AUTO_FREE char *sentence = narrate_entry(result);
    output_line(stdout, "%s", sentence);
    if (!text_equals(json_text_at(result, "verdict"), "reproduced")) {
        int64_t ms = json_int_or(result, "recordedMs", 0);
        output_line(stdout, "In the recording, that is entry %lld, at %s.",
                    (long long)json_int_or(result, "recordedSeq", 0), narrate_position(ms).text);
        show_picture(call, id, "recorded", source, ms);
        show_picture(call, id, "repeated", id, json_int_or(sealed, "usage.durationMs", 0));
        call->status = EXIT_FAILED;
    }
    output_line(stdout, "Divergences: %lld. To see the re-run: vitrine session log %s",
                (long long)json_int_or(result, "divergences", 0), id);
    return true;
}

static const struct flag archive_flags[] = {
    {"output", "FILE", "where to write it; - is standard output", 'o', .required = true},
    {"har", .help = "write a HAR file, which DevTools imports"},
    {0},
};

static const struct flag rerun_flags[] = {
    {"identity", "NAME", .help = "whose policy it gets, if not that of the recorded session"},
    {"timeout", "SECONDS", .help = "give up after this long"},
    {"pictures", "FOLDER",
     .help = "where to put the two pictures of a difference; by default here"},
    {0},
};

const struct command archive_commands[] = {
    {"session archive", "ID", "Save a sealed session's archive", 1, 1, archive_flags,
     .run = save_archive},
    {"session content", "ID SEQ", "Print the body, messages or script of one entry of the log", 2,
     2, .run = show_content},
    {"rerun", "ID_OR_BUNDLE", "Repeat a session's navigations and input against its archive", 1, 1,
     rerun_flags, .run = rerun},
    {0},
};
