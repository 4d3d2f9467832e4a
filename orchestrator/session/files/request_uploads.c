#include "orchestrator/session/files/request_uploads.h"

#include "base/memory.h"

#include <sys/param.h>

/* Chromium writes a body twice, once with up to six bytes for each of its own. So a smaller one
 * always fits through the pipe. */
#define ABRIDGED_FROM_BYTES ((int64_t)(CDP_RESULT_LIMIT / 8))

struct request_uploads {
    const struct session *session;
    struct upload_checker *checker;
    const struct attachments *attachments;
    const struct page_files *page_files;
};

/* The browser does not show a file from its disk, a stream or a very large body. A page can have a
 * file from that disk only if the file has been accepted, but can send it under another name. */
static bool admit_unseen(const struct request_uploads *uploads, struct span sent_name,
                         bool is_abridged, struct error *err) {
    json_auto_t *name = sent_name.data ? json_clean_span(sent_name, KIB) : NULL;
    if (!file_rules_allow_name(&uploads->session->policy->uploads, json_string_value(name), 0, err))
        return error_prefix(err, "a file in it may not be uploaded");
    int64_t largest_accepted =
        MAX(attachments_largest(uploads->attachments), page_files_largest(uploads->page_files));
    if (largest_accepted >= (is_abridged ? ABRIDGED_FROM_BYTES : 0))
        return true;
    return error_set(err, ERR_DENIED,
                     "its body is %s, so the rules on uploads cannot judge it; send it in chunks, "
                     "or give the page the file through `vitrine run`",
                     is_abridged ? "too large to be read" : "a stream");
}

/* Leaves only the files whose content can be seen in `files`. */
static bool admit_all_unseen(const struct request_uploads *uploads, struct sent_files *files,
                             bool is_abridged, struct error *err) {
    if (files->count > FILE_RULES_MAX_FILES)
        return error_set(err, ERR_DENIED, "it has more files than uploads.maxFiles can allow");
    size_t seen = 0;
    for (size_t i = 0; i < files->count; i++) {
        if (files->items[i].content.data)
            files->items[seen++] = files->items[i];
        else if (!admit_unseen(uploads, files->items[i].name, is_abridged, err))
            return false;
    }
    files->count = seen;
    return true;
}

static void on_verdict(void *paused, const struct error *failure) {
    if (failure)
        paused_request_refuse(
            paused, &(struct request_refusal){"block", "uploads", failure->message, true});
    else
        paused_request_pass(paused);
}

static void on_request(void *user, struct paused_request *paused) {
    struct request_uploads *uploads = user;
    struct error err;
    const struct request_body *body = paused_request_body(paused, &err);
    if (!body) {
        on_verdict(paused, &err);
        return;
    }
    struct sent_files files = request_files_find(body, FILE_RULES_MAX_FILES + 1);
    if (!admit_all_unseen(uploads, &files, paused->is_abridged, &err)) {
        free(files.items);
        on_verdict(paused, &err);
        return;
    }
    upload_checker_check(uploads->checker,
                         (struct upload_check){.files = files,
                                               .action = {"page", NULL, "browser", "upload"},
                                               .url = span_of(paused->url),
                                               .on_verdict = on_verdict,
                                               .user = paused});
}

struct request_uploads *request_uploads_new(struct session *session, struct upload_checker *checker,
                                            const struct attachments *attachments,
                                            const struct page_files *page_files) {
    struct request_uploads *uploads = memory_new(sizeof *uploads);
    *uploads = (struct request_uploads){session, checker, attachments, page_files};
    return uploads;
}

const struct part request_uploads_part = {.free = free};
const struct request_handler request_uploads_requests = {.on_request = on_request};
