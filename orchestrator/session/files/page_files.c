#include "orchestrator/session/files/page_files.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#include <sys/param.h>

#define RETRY_MS 1000

struct page_files {
    struct session *session;
    const struct observer *observer;
    struct file_log *log;
    struct upload_checker *checker;
    int64_t largest;
    /* Playwright answers a refused DOM.setFileInputFiles by trying again until its time is up. Only
     * an exception in a script stops it. So once it has retried, its next try gets an exception. */
    struct error refusal;
    char refused_session[CDP_ID_SIZE];
    int64_t refused_steady_ms;
    bool is_retrying;
};

/* Files that wait for their verdict, with the command or the event that brings them. */
struct delivery {
    struct page_files *files;
    json_t *described; /* {name, size} */
    struct bytes content;
    char cdp_session[CDP_ID_SIZE], target[CDP_ID_SIZE];
    struct cdp_ticket *ticket; /* for a command, with its `params` */
    char *params;
    int64_t context, question; /* for an event */
};

static struct delivery *delivery_new(struct page_files *files, const char *cdp_session) {
    struct delivery *delivery = memory_new(sizeof *delivery);
    *delivery = (struct delivery){files, json_array(), .content.limit = OBSERVER_FILES_LIMIT};
    TEXT_SET(delivery->cdp_session, cdp_session);
    return delivery;
}

static void delivery_end(struct delivery *delivery, const struct error *failure) {
    size_t index;
    json_t *file;
    json_array_foreach (failure ? NULL : delivery->described, index, file)
        delivery->files->largest = MAX(delivery->files->largest, json_int_or(file, "size", 0));
    json_decref(delivery->described);
    bytes_clear(&delivery->content);
    free(delivery->params);
    free(delivery);
}

static bool add_file(struct delivery *delivery, json_t *name, const json_t *base64) {
    size_t before = delivery->content.len;
    struct error err;
    if (!json_is_string(name) || !json_is_string(base64))
        return false;
    if (!crypto_unbase64(json_span(base64), &delivery->content, &err))
        return false;
    json_int_t size = (json_int_t)(delivery->content.len - before);
    return json_array_append_new(delivery->described,
                                 json_pack("{sO sI}", "name", name, "size", size)) == 0;
}

/* One file past the most that a session may have is enough to refuse them. */
static void check(struct delivery *delivery, struct action action,
                  void (*on_verdict)(void *user, const struct error *failure)) {
    struct sent_files files = {
        .count = MIN(json_array_size(delivery->described), FILE_RULES_MAX_FILES + 1)};
    files.items = memory_new(files.count * sizeof *files.items);
    struct span rest = bytes_span(&delivery->content);
    for (size_t i = 0; i < files.count; i++) {
        const json_t *file = json_array_get(delivery->described, i);
        size_t size = (size_t)json_int_or(file, "size", 0);
        files.items[i] = (struct sent_file){json_span(json_at(file, "name")), {rest.data, size}};
        rest = span_from(rest, size);
    }
    upload_checker_check(delivery->files->checker,
                         (struct upload_check){files, action, {0}, on_verdict, delivery});
}

/* Playwright writes an object as {"o": [{"k": KEY, "v": VALUE}, ...]}, and a file as an object with
 * a name, a mimeType and a buffer in base64. */
static void find_payloads(struct delivery *delivery, json_t *value) {
    json_auto_t *members = json_object();
    const char *key;
    size_t index;
    json_t *inner;
    json_array_foreach (json_object_get(value, "o"), index, inner)
        json_object_set(members, json_text_at(inner, "k"), json_object_get(inner, "v"));
    if (json_object_get(members, "mimeType"))
        add_file(delivery, json_object_get(members, "name"), json_object_get(members, "buffer"));
    json_object_foreach (value, key, inner)
        find_payloads(delivery, inner);
    json_array_foreach (value, index, inner)
        find_payloads(delivery, inner);
}

static void throw_in_client(struct cdp_ticket *ticket, const struct error *why) {
    AUTO_FREE char *text = memory_format("Error: Vitrine: %s", why->message);
    json_auto_t *thrown = json_pack("{ss ss ss so}", "type", "object", "subtype", "error",
                                    "className", "Error", "description", json_clean(text));
    cdp_ticket_reply(ticket,
                     json_pack("{sO s{si ss si si sO}}", "result", thrown, "exceptionDetails",
                               "exceptionId", 0, "text", "Uncaught", "lineNumber", 0,
                               "columnNumber", 0, "exception", thrown),
                     NULL);
}

static json_t *script_call(const struct session *session, const char *name, json_t *arguments) {
    AUTO_FREE char *text = json_compact(arguments);
    json_decref(arguments);
    return json_sprintf("files%s.%s(...%s)", session->world, name, text);
}

static void on_payloads_checked(void *user, const struct error *failure) {
    struct delivery *delivery = user;
    struct session *session = delivery->files->session;
    json_auto_t *announcement =
        script_call(session, "announce", json_pack("[O]", delivery->described));
    if (failure) {
        throw_in_client(delivery->ticket, failure);
    } else {
        observer_evaluate(delivery->files->observer, delivery->target,
                          json_string_value(announcement));
        cdp_ticket_send(delivery->ticket, delivery->cdp_session, span_of(delivery->params));
    }
    delivery_end(delivery, failure);
}

static bool was_just_refused(const struct page_files *files, const struct cdp_command *command) {
    return text_equals(command->session, files->refused_session) &&
           clock_steady_ms() - files->refused_steady_ms < RETRY_MS;
}

static bool is_next_try(const struct page_files *files, const struct cdp_command *command) {
    return files->is_retrying && was_just_refused(files, command) &&
           span_contains(command->message->params, "{\"k\":\"directoryUpload\"");
}

static bool on_command(void *user, const struct cdp_command *command, const struct error *refusal) {
    struct page_files *files = user;
    if (!refusal || !command_is(command, "DOM.setFileInputFiles"))
        return true;
    files->is_retrying =
        was_just_refused(files, command) && text_equals(refusal->message, files->refusal.message);
    files->refusal = *refusal;
    files->refused_steady_ms = clock_steady_ms();
    TEXT_SET(files->refused_session, command->session);
    return true;
}

static bool diverts(void *user, const struct cdp_command *command) {
    if (!command_is(command, "Runtime.callFunctionOn"))
        return false;
    return span_contains(command->message->params, "{\"k\":\"mimeType\"") ||
           is_next_try(user, command);
}

static bool answer(void *user, const struct cdp_command *command, struct cdp_ticket *ticket) {
    struct page_files *files = user;
    if (!command_is(command, "Runtime.callFunctionOn"))
        return false;
    if (is_next_try(files, command)) {
        files->refused_session[0] = '\0';
        throw_in_client(ticket, &files->refusal);
        return true;
    }
    struct span params = command->message->params;
    struct delivery *delivery = delivery_new(files, command->session);
    struct error err;
    json_auto_t *arguments = cdp_parse(cdp_find_last(params, "arguments"), &err);
    find_payloads(delivery, arguments);
    delivery->ticket = ticket;
    delivery->params = memcpy(memory_new(params.len + 1), params.data, params.len);
    TEXT_SET(delivery->target, command->target);
    check(delivery, (struct action){"agent", command_sender(command)->key, "relay", "upload"},
          on_payloads_checked);
    return true;
}

static void on_event_checked(void *user, const struct error *failure) {
    struct delivery *delivery = user;
    struct session *session = delivery->files->session;
    json_t *verdict = json_pack("[I o*]", (json_int_t)delivery->question,
                                json_clean(failure ? failure->message : NULL));
    cdp_call(session->pipe, delivery->cdp_session, "Runtime.evaluate",
             json_pack("{so sI}", "expression", script_call(session, "answer", verdict),
                       "contextId", (json_int_t)delivery->context),
             NULL, NULL);
    delivery_end(delivery, failure);
}

/* The report has {question, files: [{name, data}]}. */
static void on_report(void *user, const struct page_report *report) {
    static const struct action action = {"page", NULL, "page", "upload"};
    static const struct error unread = {
        ERR_TOO_LARGE, "a script may give a page at most 128 MiB of files at once; stage larger "
                       "files with `vitrine run` or POST /v1/sessions/ID/uploads"};
    struct page_files *files = user;
    if (!text_equals(report->type, "files"))
        return;
    struct delivery *delivery = delivery_new(files, report->target->session);
    size_t index;
    json_t *given;
    delivery->context = report->context;
    delivery->question = json_int_or(report->fields, "question", 0);
    json_array_foreach (json_object_get(report->fields, "files"), index, given) {
        if (add_file(delivery, json_object_get(given, "name"), json_object_get(given, "data")))
            continue;
        struct kept_file file;
        kept_file_init(&file, "upload", json_span(json_object_get(given, "name")));
        file_log_finish(files->log, &file, &action, NULL, &unread);
        on_event_checked(delivery, &unread);
        return;
    }
    check(delivery, action, on_event_checked);
}

int64_t page_files_largest(const struct page_files *files) {
    return files->largest;
}

struct page_files *page_files_new(struct session *session, struct observer *observer,
                                  struct file_log *log, struct upload_checker *checker) {
    static const struct observer_events events = {.on_report = on_report};
    struct page_files *files = memory_new(sizeof *files);
    *files = (struct page_files){session, observer, log, checker, .largest = -1};
    observer_subscribe(observer, &events, files);
    return files;
}

const struct part page_files_part = {.free = free};
const struct command_handler page_files_commands = {
    .on_command = on_command, .diverts = diverts, .answer = answer};
