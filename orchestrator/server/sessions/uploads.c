#include "orchestrator/server/sessions/uploads.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/wire/messages.h"

#define FRAMING_BYTES (64 * KIB) /* for the rest of a multipart body */

struct uploads {
    const struct data_folder *data;
    struct registry *registry;
    struct cluster *cluster;
};

struct delivery {
    result_fn *on_file;
    void *user;
};

struct uploads *uploads_new(const struct data_folder *data, struct registry *registry,
                            struct cluster *cluster) {
    struct uploads *uploads = memory_new(sizeof *uploads);
    *uploads = (struct uploads){data, registry, cluster};
    return uploads;
}

static struct active_session *find_running(const struct uploads *uploads,
                                           const struct principal *principal, const char *id,
                                           struct error *err) {
    if (!principal_check(principal, DRIVERS | ROLE_CONTROL_LINK, NULL, err))
        return NULL;
    struct active_session *session = registry_find_running(uploads->registry, principal, id);
    if (!session && uploads->cluster->ops->check_ours(uploads->cluster, id, err))
        error_set(err, ERR_NOT_FOUND, "there is no running session \"%.80s\"; create one", id);
    return session;
}

int uploads_open_spool(struct uploads *uploads, const struct principal *principal, const char *id,
                       size_t *limit_bytes, struct error *err) {
    const struct active_session *session = find_running(uploads, principal, id, err);
    if (!session)
        return -1;
    *limit_bytes = (size_t)session->policy->uploads.max_bytes + FRAMING_BYTES;
    return data_folder_new_handover(uploads->data, err);
}

static void on_answer(void *user, json_t *answer, const struct error *failure) {
    AUTO_FREE struct delivery *delivery = user;
    if (failure) {
        struct error err = *failure;
        error_prefix(&err, "the upload was refused");
        delivery->on_file(delivery->user, NULL, &err);
        return;
    }
    json_auto_t *file = json_deep_copy(json_object_get(answer, "file"));
    json_object_set(file, "browserPath", json_object_get(answer, "browserPath"));
    json_put(
        file, "message",
        json_sprintf("the browser finds the file at %s", json_text_or(file, "browserPath", "")));
    delivery->on_file(delivery->user, file, NULL);
}

bool uploads_deliver(struct uploads *uploads, const struct principal *principal, const char *id,
                     int spool_fd, const char *content_type, result_fn *on_file, void *user,
                     struct error *err) {
    struct active_session *session = find_running(uploads, principal, id, err);
    if (!session)
        return false;
    AUTO_FD int folder =
        file_open(uploads->data->live_fd, session->id, O_RDONLY | O_DIRECTORY, err);
    char name[24] = "upload-";
    crypto_random_hex(name + strlen(name), 16);
    if (folder < 0 || !file_link(spool_fd, folder, name, err))
        return false;
    struct delivery *delivery = memory_new(sizeof *delivery);
    *delivery = (struct delivery){on_file, user};
    active_session_ask(session,
                       json_pack("{ss ss ss* ss}", "type", MESSAGE_UPLOAD, "spool", name,
                                 "contentType", content_type, "key", principal->name),
                       on_answer, delivery);
    return true;
}
