#include "orchestrator/server/records/reruns.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/process.h"

#define MAX_STARTING 32

struct reruns {
    uv_loop_t *loop;
    const struct data_folder *data;
    struct evidence_reader *reader;
    struct starting *starting;
    size_t count; /* that have not started yet */
};

/* Its steps follow one another from the end of this file upward. */
struct rerun {
    struct reruns *reruns;
    struct principal *principal;
    json_t *options, *inspection;
    struct evidence *evidence;
    struct rerun_source source;
    start_fn *on_started;
    void *user;
};

static void on_session_started(void *user, struct active_session *session,
                               const struct error *failure) {
    AUTO_FREE struct rerun *rerun = user;
    rerun->reruns->count--;
    rerun->on_started(rerun->user, session, failure);
    drop_fd(&rerun->source.fd);
    json_decref(rerun->options);
    json_decref(rerun->inspection);
    principal_unref(rerun->principal);
}

static void on_failed(void *user, const struct error *failure) {
    on_session_started(user, NULL, failure);
}

static void put_default(json_t *options, const char *path, json_t *value) {
    if (value && !json_at(options, path))
        json_put(options, path, json_incref(value));
}

static bool check_inspection(const struct rerun *rerun, struct error *err) {
    const json_t *about = rerun->source.about;
    const json_t *context = json_at(rerun->options, "browserSettings.context.id");
    if (!about)
        return error_set(err, ERR_INVALID, "rerun: %s",
                         json_text_or(rerun->inspection, "error", "the archive could not be read"));
    if (!text_equals(json_text_at(about, "mode"), "full"))
        return error_set(err, ERR_INVALID,
                         "rerun: the archive has only what was sent; record the session with "
                         "recording.archive set to \"full\"");
    if (context && !json_equal(context, json_at(about, "profile.context")))
        return error_set(
            err, ERR_INVALID,
            "context: a re-run starts from the recorded session's profile; leave it out");
    return true;
}

static void on_inspected(void *user, int status, struct span output) {
    struct rerun *rerun = user;
    struct error err;
    rerun->inspection = status ? NULL : json_loadb(output.data, output.len, 0, NULL);
    const json_t *about = rerun->source.about = json_at(rerun->inspection, "about");
    if (!check_inspection(rerun, &err)) {
        on_failed(rerun, &err);
        return;
    }
    if (!json_at(rerun->options, "projectId"))
        put_default(rerun->options, "identity", json_at(about, "identity"));
    put_default(rerun->options, "browserSettings.viewport", json_at(about, "viewport"));
    if (json_int_or(about, "profile.version", 0))
        put_default(rerun->options, "browserSettings.context.id",
                    json_at(about, "profile.context"));
    starting_begin_rerun(rerun->reruns->starting, rerun->principal, rerun->options, &rerun->source,
                         on_session_started, rerun);
}

static void inspect(void *user, const struct error *failure) {
    struct rerun *rerun = user;
    const char *argv[] = {"vitrine-evidence", "inspect", NULL};
    struct error err;
    if (rerun->evidence)
        evidence_close(rerun->evidence);
    if (failure || !process_run(rerun->reruns->loop, argv, SPAN("{}"), rerun->source.fd,
                                on_inspected, rerun, &err))
        on_failed(rerun, failure ?: &err);
}

static bool write_piece(void *fd, struct span piece, struct error *err) {
    return file_write_all(*(int *)fd, piece, err);
}

/* A link would not do, because the seal gives everything in a session's folder to another user. */
static bool copy_archive(void *user, struct error *err) {
    struct rerun *rerun = user;
    rerun->source.fd = data_folder_new_handover(rerun->reruns->data, err);
    return rerun->source.fd >= 0 &&
           file_pour(rerun->evidence->fd, write_piece, &rerun->source.fd, err);
}

static void on_archive_open(void *user, const struct error *failure) {
    struct rerun *rerun = user;
    if (failure)
        inspect(rerun, failure);
    else
        job_run(rerun->reruns->loop, copy_archive, inspect, rerun);
}

void reruns_begin(struct reruns *reruns, struct principal *principal, json_t *options,
                  int upload_fd, start_fn *on_started, void *user) {
    static const struct error busy = {ERR_LIMIT, "too many re-runs are starting; try again"};
    static const struct error no_id = {ERR_INVALID, "rerun: must be the id of a session"};
    struct rerun *rerun = memory_new(sizeof *rerun);
    const char *id = json_text_at(options, "rerun");
    *rerun = (struct rerun){reruns,
                            principal_ref(principal),
                            json_incref(options),
                            .source = {upload_fd, .is_uploaded = upload_fd >= 0},
                            on_started,
                            user};
    if (++reruns->count > MAX_STARTING)
        callback_done(reruns->loop, on_failed, rerun, &busy);
    else if (upload_fd >= 0 || !id)
        callback_done(reruns->loop, inspect, rerun, upload_fd >= 0 ? NULL : &no_id);
    else
        rerun->evidence = evidence_open(reruns->reader, principal, id, EVIDENCE_ARCHIVE, NULL,
                                        on_archive_open, rerun);
}

int reruns_open_upload(struct reruns *reruns, struct error *err) {
    return data_folder_new_handover(reruns->data, err);
}

struct reruns *reruns_new(uv_loop_t *loop, const struct data_folder *data,
                          struct evidence_reader *reader, struct starting *starting) {
    struct reruns *reruns = memory_new(sizeof *reruns);
    *reruns = (struct reruns){loop, data, reader, .starting = starting};
    return reruns;
}
