#include "orchestrator/session/request_uploads.h"

#include "base/memory.h"
#include "identity/policy/file_rules.h"
#include "orchestrator/session/page_files.h"
#include "orchestrator/session/uploads.h"

#include <sys/param.h>

/* Chromium writes a body twice, once with up to six bytes for each of its own. So a smaller one
 * always fits through the pipe. */
#define ABRIDGED_FROM_BYTES ((int64_t)(CDP_RESULT_LIMIT / 8))

/* The browser does not show a file from its disk, a stream or a very large body. A page can have a
 * file from that disk only if it has been accepted, but it can send it under another name. */
static bool admit_unseen(const struct session *session, struct span sent_name, bool is_abridged,
                         struct error *err) {
    int64_t largest =
        MAX(uploads_largest_attached(session->uploads), page_files_largest(session->page_files));
    json_auto_t *name = json_clean_span(sent_name, KIB);
    if (!file_rules_admit(session->policy, "uploads",
                          sent_name.data ? json_string_value(name) : NULL, 0, err))
        return error_prefix(err, "a file in it may not be uploaded");
    return largest >= (is_abridged ? ABRIDGED_FROM_BYTES : 0) ||
           error_set(err, ERR_DENIED,
                     "its body is %s, so the rules on uploads cannot judge it; send it in chunks, "
                     "or give the page the file through `vitrine run`",
                     is_abridged ? "too large to be read" : "a stream");
}

void request_uploads_judge(struct session *session, const json_t *request,
                           const struct request_body *body, bool is_abridged,
                           upload_verdict_fn *on_verdict, void *user) {
    struct sent_files files = request_files_find(body, FILE_RULES_MAX_FILES + 1);
    struct error err;
    bool ok = files.count <= FILE_RULES_MAX_FILES ||
              error_set(&err, ERR_DENIED, "it has more files than uploads.maxFiles can allow");
    size_t seen = 0;
    for (size_t i = 0; ok && i < files.count; i++) {
        if (files.items[i].content.data)
            files.items[seen++] = files.items[i];
        else
            ok = admit_unseen(session, files.items[i].name, is_abridged, &err);
    }
    files.count = seen;
    if (ok) {
        upload_judge_ask(session->upload_judge,
                         (struct upload_question){files,
                                                  {"page", NULL, "browser", "upload"},
                                                  json_span(json_object_get(request, "url")),
                                                  on_verdict,
                                                  user});
    } else {
        free(files.items);
        on_verdict(user, &err);
    }
}
