#include "orchestrator/session/operator/password_prompts.h"

#include "base/memory.h"
#include "base/text.h"

#define REALM_LIMIT 200
#define MAX_PASSWORDS 100

struct password_prompts {
    struct session *session;
    struct masking *masking;
    const struct tabs *tabs;
    struct interceptor *interceptor;
    struct prompts *prompts;
    json_t *credentials; /* an array of those that were given, as HTTP Basic writes them */
};

static bool give_password(void *user, const json_t *request, json_t *message, struct error *err) {
    struct password_prompts *self = user;
    const char *name = json_text_or(message, "username", ""),
               *password = json_text_or(message, "password", "");
    if (json_array_size(self->credentials) == MAX_PASSWORDS)
        return error_set(err, ERR_LIMIT, "%d passwords have been tried; use a new session",
                         MAX_PASSWORDS);
    AUTO_FREE char *both = memory_format("%s:%s", name, password);
    AUTO_FREE char *basic = crypto_base64(both, strlen(both));
    json_array_append_new(self->credentials, json_string(basic));
    masking_add(self->masking, NULL, password);
    masking_add(self->masking, NULL, basic);
    interceptor_answer_challenge(self->interceptor, json_string_value(request), name, password);
    return true;
}

static void decline(void *user, const json_t *request) {
    const struct password_prompts *self = user;
    interceptor_answer_challenge(self->interceptor, json_string_value(request), NULL, NULL);
}

/* A page that keeps asking in the background must not take away the prompt that is being filled. */
static void on_challenge(void *user, const json_t *params) {
    static const struct prompt_handler handler = {give_password, decline};
    struct password_prompts *self = user;
    const struct journal *journal = self->session->journal;
    json_t *request = json_at(params, "requestId");
    if (!session_holder(self->session) || prompts_describe(self->prompts)) {
        decline(self, request);
        return;
    }
    int tab = tabs_number(self->tabs, json_text_or(params, "frameId", ""));
    json_t *shown = json_pack(
        "{ss si so so}", "kind", "password", "tab", tab ?: tabs_shown_number(self->tabs), "origin",
        journal_url(journal, json_span(json_at(params, "authChallenge.origin"))), "realm",
        journal_text(journal, span_of(json_text_or(params, "authChallenge.realm", "")),
                     REALM_LIMIT));
    prompts_open(self->prompts, (struct prompt){&handler, self, shown, json_incref(request)});
}

static void on_control_changed(void *user) {
    const struct password_prompts *self = user;
    interceptor_take_challenges(self->interceptor, session_holder(self->session) != NULL);
}

/* False if there was no room for a copy. */
static bool blank_out(struct span *payload, struct span secret, struct bytes *scratch) {
    struct error err;
    if (!payload->data || !memmem(payload->data, payload->len, secret.data, secret.len))
        return true;
    AUTO_FREE char *copy = memcpy(memory_new(payload->len), payload->data, payload->len);
    for (char *at = copy;
         (at = memmem(at, payload->len - (size_t)(at - copy), secret.data, secret.len));)
        memset(at, '*', secret.len);
    scratch->len = 0;
    if (!bytes_append(scratch, copy, payload->len, &err))
        return false;
    *payload = bytes_span(scratch);
    return true;
}

static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    const struct password_prompts *self = user;
    if (!text_starts(method, "Network.") && !text_starts(method, "Fetch."))
        return true;
    for (size_t i = 0; i < json_array_size(self->credentials); i++)
        if (!blank_out(&message->params, json_span(json_array_get(self->credentials, i)), scratch))
            return false;
    return true;
}

/* A trace would hold the requests' headers. */
static bool admit(void *user, const struct cdp_command *command, struct error *err) {
    const struct password_prompts *self = user;
    if (!json_array_size(self->credentials) ||
        !text_has_word("Tracing.start Tracing.end", command->message->method))
        return true;
    return error_set(
        err, ERR_DENIED,
        "a trace could hold the password that a person has entered; use a new session");
}

struct password_prompts *password_prompts_new(struct session *session, struct masking *masking,
                                              const struct tabs *tabs,
                                              struct interceptor *interceptor,
                                              struct prompts *prompts) {
    static const struct session_events session_events = {.on_control_changed = on_control_changed};
    static const struct interceptor_events interceptor_events = {.on_challenge = on_challenge};
    struct password_prompts *self = memory_new(sizeof *self);
    *self = (struct password_prompts){session, masking, tabs, interceptor, prompts, json_array()};
    session_subscribe(session, &session_events, self);
    interceptor_subscribe(interceptor, &interceptor_events, self);
    return self;
}

static void destroy(void *user) {
    json_decref(((struct password_prompts *)user)->credentials);
    free(user);
}

const struct part password_prompts_part = {.free = destroy};
const struct command_handler password_prompts_commands = {.admit = admit, .filter = filter};
