#include "orchestrator/session/cookies/cookie_restore.h"

#include "base/memory.h"
#include "orchestrator/session/core/journal.h"

struct cookie_restore {
    struct session *session;
    struct jar *jar;
    struct jar_file *file;
    struct cookie_loader *loader;
    struct remember_me *tokens;
    struct login_rotation *rotation;
    size_t stored_count;
};

static void on_filled(void *session) {
    session_step(session, SESSION_STARTING);
}

bool cookie_restore_begin(struct cookie_restore *restore, struct error *err) {
    struct session *session = restore->session;
    if (!jar_file_load(restore->file, err))
        return false;
    restore->stored_count = json_object_size(restore->jar->cookies);
    remember_me_note_restored(restore->tokens);
    if (!session->config.profile.has_write_key)
        login_rotation_watch(restore->rotation, restore->jar->cookies);
    session_await(session, SESSION_STARTING);
    cookie_loader_fill(restore->loader, "", on_filled, session);
    return true;
}

static void start(void *user) {
    struct cookie_restore *restore = user;
    const struct session_config_profile *profile = &restore->session->config.profile;
    json_t *rejected = cookie_loader_rejected(restore->loader);
    if (!profile->version)
        return;
    journal_write(restore->session->journal,
                  &(struct action){"system", NULL, "relay", "profile.restore"},
                  json_pack("{ss sI sI sO*}", "context", profile->context, "version",
                            (json_int_t)profile->version, "cookies",
                            (json_int_t)(restore->stored_count - json_array_size(rejected)),
                            "skipped", json_array_size(rejected) ? rejected : NULL));
}

struct cookie_restore *cookie_restore_new(struct session *session, struct jar *jar,
                                          struct jar_file *file, struct cookie_loader *loader,
                                          struct remember_me *tokens,
                                          struct login_rotation *rotation) {
    struct cookie_restore *restore = memory_new(sizeof *restore);
    *restore = (struct cookie_restore){session, jar, file, loader, tokens, rotation, 0};
    return restore;
}

const struct part cookie_restore_part = {.start = start, .free = free};
