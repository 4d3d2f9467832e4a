#include "orchestrator/server/api/rest/api_uploads.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "identity/policy/file_rules.h"
#include "orchestrator/fleet/nodes/forwarding.h"
#include "orchestrator/http/http_reply.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/api/rest/api_sessions.h"

#define FRAMING_BYTES (64 * KIB)

static struct live *find_running(struct server *server, const struct request *request,
                                 struct error *err) {
    struct live *live = sessions_find(server->sessions, request->params[0]);
    if (live && api_may_see(request->key, live->record) && live_is_running(live))
        return live;
    if (forwarding_check_ours(server->fleet, request->params[0], err))
        error_set(err, ERR_NOT_FOUND, "there is no running session \"%.80s\"; create one",
                  request->params[0]);
    return NULL;
}

bool api_upload_prepare(struct server *server, struct request *request, struct error *err) {
    const struct live *live = find_running(server, request, err);
    if (!live)
        return false;
    request->body.limit = (size_t)file_rules_max_bytes(live->policy, "uploads") + FRAMING_BYTES;
    request->body_limit_name = "the policy's uploads.maxBytes";
    request->spool_fd = openat(server->data.live_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return (request->spool_fd >= 0 &&
            fchmod(request->spool_fd, 0644) == 0) || /* for the host's user */
           error_set(err, ERR_SYSTEM, "cannot make a file in the data folder: %m");
}

static void answered(void *user, struct live *live) {
    struct error err;
    if (!live_check_answer(live, &err)) {
        error_prefix(&err, "the upload was refused");
        http_reply_error_advising(user, &err, false);
        return;
    }
    json_t *file = json_deep_copy(json_object_get(live->answer, "file"));
    json_object_set(file, "browserPath", json_object_get(live->answer, "browserPath"));
    json_put(
        file, "message",
        json_sprintf("the browser finds the file at %s", json_text_or(file, "browserPath", "")));
    http_reply_json(user, 200, file);
}

bool api_upload(struct server *server, struct request *request, struct error *err) {
    struct live *live = find_running(server, request, err);
    AUTO_FD int folder =
        live ? file_open(server->data.live_fd, live->host->id, O_RDONLY | O_DIRECTORY, err) : -1;
    char spool[24] = "upload-";
    crypto_random_hex(spool + strlen(spool), 16);
    if (!live || folder < 0 || !file_link(request->spool_fd, folder, spool, err))
        return false;
    live_ask(live,
             json_pack("{ss ss ss* ss}", "type", "upload", "spool", spool, "contentType",
                       http_header(request, "content-type"), "key", key_name(request->key)),
             answered, request);
    return true;
}
