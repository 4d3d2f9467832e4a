#include "orchestrator/session/cookies/jar_file.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "identity/cookies/cookie.h"
#include "orchestrator/wire/handover.h"
#include "profiles/profile_folder.h"

struct jar_file {
    const struct session *session;
    struct jar *jar;
    json_t *content; /* as it was last read or written */
};

static json_t *storable(const struct jar_file *file, const json_t *cookies) {
    return cookie_list_storable(cookies, &file->session->policy->cookies.keep,
                                clock_wall_ms() / 1000);
}

static bool read_stored(struct jar_file *file, struct error *err) {
    AUTO_FD int fd = file_open(SESSION_FOLDER_FD, HANDOVER_STORED_JAR, O_RDONLY, err);
    if (fd < 0)
        return false;
    json_t *stored =
        vault_read_json(fd, &file->session->config.profile.jar_key, PROFILE_FOLDER_JAR, err);
    if (!stored)
        return false;
    json_decref(file->content);
    file->content = stored;
    return true;
}

bool jar_file_load(struct jar_file *file, struct error *err) {
    if (file->session->config.profile.has_jar_key && !read_stored(file, err))
        return false;
    json_auto_t *cookies = storable(file, json_object_get(file->content, "cookies"));
    json_object_update_new(file->jar->cookies, cookie_list_by_identity(cookies));
    file->jar->is_changed = true;
    return true;
}

json_t *jar_file_origins(const struct jar_file *file) {
    return json_object_get(file->content, "origins");
}

static bool write_vault(void *user, int fd, struct error *err) {
    const struct jar_file *file = user;
    return vault_write_json(fd, &file->session->config.profile.write_key, PROFILE_FOLDER_JAR,
                            file->content, err);
}

static bool write_out(struct jar_file *file, struct error *err) {
    if (!session_writes_profile(file->session))
        return true;
    return file_replace_unsynced(SESSION_FOLDER_FD, HANDOVER_NEW_JAR, write_vault, file, err);
}

bool jar_file_forget_origins(struct jar_file *file, struct error *err) {
    json_put(file->content, "origins", json_array());
    return write_out(file, err);
}

bool jar_file_save_changes(struct jar_file *file, struct error *err) {
    if (!file->jar->is_changed || !session_writes_profile(file->session))
        return true;
    json_auto_t *all = cookie_list_of(file->jar->cookies);
    json_auto_t *kept = storable(file, all);
    json_auto_t *before = json_incref(json_object_get(file->content, "cookies"));
    json_object_set(file->content, "cookies", kept);
    if (!json_equal(kept, before) && !write_out(file, err)) {
        json_object_set(file->content, "cookies", before); /* so that the next call tries again */
        return false;
    }
    file->jar->is_changed = false;
    return true;
}

struct jar_file *jar_file_new(struct session *session, struct jar *jar) {
    struct jar_file *file = memory_new(sizeof *file);
    *file = (struct jar_file){session, jar, json_pack("{s[] s[]}", "cookies", "origins")};
    return file;
}

static void destroy(void *user) {
    struct jar_file *file = user;
    json_decref(file->content);
    free(file);
}

const struct part jar_file_part = {.free = destroy};
