#include "orchestrator/session/rerun/replayer.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/wire/handover.h"

#include <time.h>

#define REASON_LIMIT 400

struct replayer {
    struct session *session;
    struct sent_capture *sent;
    int fd;
    struct archive_contents archive;
    struct answers *answers;
    struct subscribers subscribers;
};

void replayer_subscribe(struct replayer *replayer, const struct replayer_events *events,
                        void *user) {
    subscribers_add(&replayer->subscribers, events, user);
}

const struct archive_contents *replayer_archive(const struct replayer *replayer) {
    return replayer->answers ? &replayer->archive : NULL;
}

struct answers *replayer_answers(const struct replayer *replayer) {
    return replayer->answers;
}

void replayer_diverge(struct replayer *replayer, const struct divergence *divergence) {
    struct journal *journal = replayer->session->journal;
    int64_t seq = divergence->recorded ? divergence->recorded->seq : 0;
    json_t *fields = json_pack(
        "{ss so* so* so so*}", "kind", divergence->kind, "method", json_clean(divergence->method),
        "url", divergence->url.data ? journal_url(journal, divergence->url) : NULL, "reason",
        journal_text(journal, span_of(divergence->reason), REASON_LIMIT), "recordedSeq",
        seq ? json_integer(seq) : NULL);
    if (journal_write(journal, &(struct action){"system", NULL, "relay", "divergence"}, fields))
        SUBSCRIBERS_EMIT(&replayer->subscribers, replayer_events, on_divergence, divergence);
}

static bool carries_data(const char *resource) {
    return text_has_word("Document XHR Fetch EventSource WebSocket", resource);
}

const struct archive_exchange *replayer_choose(struct replayer *replayer,
                                               const struct live_request *request,
                                               const char *resource, bool *is_repeat) {
    AUTO_ANSWER struct answer answer = answers_choose(replayer->answers, request);
    const struct archive_exchange *recorded = answer.exchange;
    bool is_key =
        recorded && (recorded->is_page || answers_is_milestone(replayer->answers, recorded));
    struct divergence divergence = {.method = request->method, request->url, recorded};
    AUTO_FREE char *detail = NULL;
    if (!recorded) {
        divergence.kind = "miss";
        divergence.reason = "the archive has no such request";
        /* Whether a script gets to send a suggestion or a draft depends on timing. */
        divergence.is_decisive = text_equals(resource, "Document");
    } else if (answer.recorded) {
        divergence.kind = "body";
        divergence.reason = detail = memory_format(
            "its body differs from the recorded one at \"%s\"", json_string_value(answer.recorded));
        divergence.is_decisive = is_key;
    } else if (answer.likeness >= LIKE_OTHER_BODY) {
        divergence.kind = "query";
        divergence.reason = detail = memory_format("it got the answer to %s", recorded->url);
        divergence.is_decisive = is_key;
    } else if (answer.is_repeat && carries_data(resource)) {
        divergence.kind = "repeat";
        divergence.reason = "it was sent more often than in the recording";
    } else if (answer.likeness == LIKE_BUT_FOR_IDS) {
        divergence.kind = "ids";
        divergence.reason = "it has other random ids than in the recording";
    }
    if (divergence.kind)
        replayer_diverge(replayer, &divergence);
    *is_repeat = answer.is_repeat;
    return recorded;
}

/* The browser's cookie store goes by the real clock, for which the recorded date may have passed.
 */
static json_t *with_relative_expiry(const char *cookie, int64_t recorded_ms) {
    const char *expires = strcasestr(cookie, "expires="),
               *comma = expires ? strchr(expires, ',') : NULL;
    struct tm date = {0};
    if (!comma || strcasestr(cookie, "max-age=") ||
        !(strptime(comma, ", %d %b %Y %T", &date) || strptime(comma, ", %d-%b-%Y %T", &date)))
        return json_string(cookie);
    return json_sprintf("%s; Max-Age=%lld", cookie, (long long)timegm(&date) - recorded_ms / 1000);
}

static json_t *headers_for(struct replayer *replayer, const struct archive_exchange *exchange) {
    json_t *headers = json_array(), *header;
    size_t index;
    json_array_foreach (exchange->response_headers, index, header) {
        const char *name = json_text_or(header, "name", ""),
                   *value = json_text_or(header, "value", "");
        if (!strcasecmp(name, "set-cookie"))
            headers_add(headers, name, with_relative_expiry(value, exchange->time_ms));
        else if (!strcasecmp(name, "location"))
            headers_add(headers, name, answers_fill_text(replayer->answers, value));
        else if (!text_starts(name, "x-orig-") && strcasecmp(name, "content-length") != 0)
            json_array_append(headers, header);
    }
    return headers;
}

static void give_response(struct replayer *replayer, struct paused_request *paused,
                          const struct archive_exchange *exchange) {
    AUTO_BYTES struct bytes body = {.limit = ARCHIVE_BODY_LIMIT + MIB};
    struct error err;
    bool is_read =
        carries_data(exchange->resource)
            ? answers_read_body(replayer->answers, &exchange->response_body, &body, &err)
            : archive_read_body(&replayer->archive, &exchange->response_body, &body, &err);
    bool is_cut = exchange->response_cut && !text_equals(exchange->response_cut, SPOOL_CUT_OPEN);
    if (!is_read || is_cut) {
        AUTO_FREE char *reason = memory_format("its answer is not whole, because %s",
                                               is_read ? exchange->response_cut : err.message);
        replayer_diverge(replayer, &(struct divergence){"cut", reason, paused->method,
                                                        span_of(paused->url), exchange, false});
    }
    if (!is_read) {
        paused_request_fail(paused);
        return;
    }
    /* Chromium refuses an empty phrase beside a status that it does not know. */
    paused_request_fulfill(paused, json_pack("{si ss so so}", "responseCode", exchange->status,
                                             "responsePhrase",
                                             exchange->status_text[0] ? exchange->status_text : " ",
                                             "responseHeaders", headers_for(replayer, exchange),
                                             "body", json_base64(body.data, body.len)));
}

/* A long poll that was never answered stays so. So does a stream that the browser opens again,
 * having got in one piece what was still open when the recording ended. */
static bool stays_open(const struct archive_exchange *exchange, bool is_repeat) {
    if (!exchange->status)
        return !exchange->is_page && (!exchange->error[0] || strstr(exchange->error, "ABORTED"));
    return is_repeat && text_equals(exchange->resource, "EventSource");
}

static void on_request(void *user, struct paused_request *paused) {
    struct replayer *replayer = user;
    /* An extension's own files come from the disk. */
    if (!session_is_rerun(replayer->session) || text_starts(paused->url, CDP_EXTENSION_SCHEME)) {
        paused_request_pass(paused);
        return;
    }
    struct error err;
    const struct request_body *body = paused_request_body(paused, &err);
    struct live_request request = {paused->method, span_of(paused->url),
                                   body ? bytes_span(&body->bytes) : SPAN("")};
    const struct archive_exchange *exchange = NULL;
    bool is_repeat = false;
    if (replayer->answers && sent_capture_add(replayer->sent, paused))
        exchange = replayer_choose(replayer, &request,
                                   json_text_or(paused->params, "resourceType", ""), &is_repeat);
    if (exchange && stays_open(exchange, is_repeat))
        return;
    if (exchange && exchange->status)
        give_response(replayer, paused, exchange);
    else if (exchange)
        paused_request_fail(paused);
    else
        paused_request_refuse(
            paused, &(struct request_refusal){
                        "block", "rerun", "the archive of this re-run has no such request", true});
}

static bool needs_every_request(void *user) {
    return session_is_rerun(((struct replayer *)user)->session);
}

static bool read_archive(void *user, struct error *err) {
    struct replayer *replayer = user;
    replayer->fd = file_open(SESSION_FOLDER_FD, HANDOVER_RERUN, O_RDONLY, err);
    unlinkat(SESSION_FOLDER_FD, HANDOVER_RERUN, 0);
    return replayer->fd >= 0 && archive_read(replayer->fd, &replayer->archive, err);
}

static void on_archive_read(void *user, const struct error *failure) {
    struct replayer *replayer = user;
    if (failure) {
        session_end(replayer->session, "launchFailed", failure->message, NULL);
        return;
    }
    replayer->answers = answers_new(&replayer->archive);
    session_step(replayer->session, SESSION_STARTING);
}

void replayer_load(struct replayer *replayer) {
    if (!session_is_rerun(replayer->session))
        return;
    session_await(replayer->session, SESSION_STARTING);
    job_run(replayer->session->loop, read_archive, on_archive_read, replayer);
}

static void start(void *user) {
    struct replayer *replayer = user;
    int64_t version = json_int_or(replayer->archive.about, "profile.version", 0);
    if (!replayer->answers || version == replayer->session->config.profile.version)
        return;
    AUTO_FREE char *reason = memory_format(
        "version %lld of the profile %.64s is not available, so this run starts without one",
        (long long)version, json_text_or(replayer->archive.about, "profile.context", ""));
    replayer_diverge(replayer, &(struct divergence){"profile", .reason = reason});
}

struct replayer *replayer_new(struct session *session, struct sent_capture *sent) {
    struct replayer *replayer = memory_new(sizeof *replayer);
    *replayer = (struct replayer){session, sent, .fd = -1};
    return replayer;
}

static void destroy(void *user) {
    struct replayer *replayer = user;
    answers_free(replayer->answers);
    archive_contents_clear(&replayer->archive);
    drop_fd(&replayer->fd);
    free(replayer);
}

const struct part replayer_part = {.start = start, .free = destroy};
const struct request_handler replayer_requests = {.needs_every_request = needs_every_request,
                                                  .on_request = on_request};
