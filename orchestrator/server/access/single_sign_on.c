#include "orchestrator/server/access/single_sign_on.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/process.h"
#include "base/schema.h"
#include "base/text.h"
#include "orchestrator/data/oidc_settings.h"

#define TICKET_MS (15 * 60000)
#define MAX_AT_ONCE 8 /* anyone can begin a sign-in */

struct single_sign_on {
    uv_loop_t *loop;
    const struct settings *settings;
    const struct data_folder *data;
    struct audit_log *audit;
    int running;
};

struct call {
    struct single_sign_on *self;
    char *ticket; /* of a sign-in that begins; NULL for one that finishes */
    result_fn *on_result;
    void *user;
};

struct single_sign_on *single_sign_on_new(uv_loop_t *loop, const struct settings *settings,
                                          const struct data_folder *data, struct audit_log *audit) {
    struct single_sign_on *self = memory_new(sizeof *self);
    *self = (struct single_sign_on){loop, settings, data, audit, 0};
    return self;
}

bool single_sign_on_is_set_up(const struct single_sign_on *self) {
    return self->settings->oidc != NULL;
}

/* The name always has an @, which no key's or link's name can have. */
static bool name_person(json_t *person, struct error *err) {
    const char *given = json_text_or(person, "name", "");
    AUTO_FREE char *name = memory_format("%s%s", given, strchr(given, '@') ? "" : "@oidc");
    AUTO_BYTES struct bytes shown = {.limit = KIB};
    if (!*given || strlen(name) >= TEXT_NAME_SIZE || strpbrk(name, "\t\r\n") ||
        !text_add_shown(&shown, span_of(name), err) || !text_equals(shown.data, name))
        return error_set(err, ERR_DENIED,
                         "your name there is empty, is over 64 bytes or has control characters; an "
                         "admin can choose another oidc.nameClaim");
    json_put(person, "name", json_string(name));
    return true;
}

static bool admit(const struct single_sign_on *self, json_t *person, struct error *err) {
    static const char why[] = "none of the person's groups is listed in oidc.groups";
    const json_t *oidc = self->settings->oidc;
    json_auto_t *grant = oidc_settings_grant(oidc, json_at(person, "groups"));
    if (!name_person(person, err))
        return false;
    if (grant)
        return json_object_update(person, grant) == 0;
    const char *name = json_text_at(person, "name");
    return audit_write(self->audit, name, "signIn.refuse",
                       json_pack("{sO ss}", "issuer", json_at(oidc, "issuer"), "refused", why),
                       err) &&
           error_set(err, ERR_DENIED, "%s is in no group that may use this console; ask an admin",
                     name);
}

static bool check_result(const struct call *call, json_t *result, struct error *err) {
    int64_t kind = json_int_or(result, "kind", 0);
    if (!json_is_object(result) || json_at(result, "error"))
        return error_set(err,
                         kind == ERR_UNAUTHORIZED || kind == ERR_DENIED ? (enum error_kind)kind
                                                                        : ERR_UNAVAILABLE,
                         "the sign-in through the provider failed: %s",
                         json_text_or(result, "error", "see the server's log"));
    if (!call->ticket)
        return admit(call->self, result, err);
    json_put(result, "ticket", json_string(call->ticket));
    return true;
}

static void on_child_done(void *user, int status, struct span output) {
    AUTO_FREE struct call *call = user;
    json_auto_t *result = status ? NULL : json_loadb(output.data, output.len, 0, NULL);
    struct error err;
    bool ok = check_result(call, result, &err);
    call->self->running--;
    call->on_result(call->user, ok ? result : NULL, ok ? NULL : &err);
    free(call->ticket);
}

static bool ask_provider(struct call wanted, const json_t *flow, struct error *err) {
    struct single_sign_on *self = wanted.self;
    if (!self->settings->oidc)
        return error_set(
            err, ERR_NOT_FOUND,
            "this server has no provider; sign in with an API key, or add the setting oidc");
    if (self->running == MAX_AT_ONCE)
        return error_set(err, ERR_LIMIT, "%d sign-ins are under way; try again", MAX_AT_ONCE);
    json_auto_t *order = json_pack("{sI sO sO}", "uid", (json_int_t)self->settings->sandbox.uid,
                                   "oidc", self->settings->oidc, "flow", flow);
    AUTO_FREE char *text = json_compact(order);
    const char *argv[] = {"vitrine-oidc", wanted.ticket ? "begin" : "finish", NULL};
    struct call *call = memory_new(sizeof *call);
    *call = wanted;
    if (!process_run_online(self->loop, argv, span_of(text), -1, on_child_done, call, err)) {
        free(call);
        return false;
    }
    call->ticket = wanted.ticket ? memory_text(wanted.ticket) : NULL;
    self->running++;
    return true;
}

static json_t *flow_of(const struct single_sign_on *self, const char *ticket, const json_t *body) {
    const struct mac_key *key = &self->data->mac_key;
    return json_pack("{sO sO* ss ss ss}", "redirectUri", json_at(body, "redirectUri"), "code",
                     json_at(body, "code"), "state",
                     mac_sign(key, "oidc state", span_of(ticket)).hex, "nonce",
                     mac_sign(key, "oidc nonce", span_of(ticket)).hex, "verifier",
                     mac_sign(key, "oidc verifier", span_of(ticket)).hex);
}

static const struct schema finish_fields[] = {
    {"ticket", SCHEMA_TEXT, .required = true, .max = 100},
    {"state", SCHEMA_TEXT, .required = true, .max = 100},
    {"code", SCHEMA_TEXT, .required = true, .max = 8192},
    {"redirectUri", SCHEMA_TEXT, .required = true, .max = 2000},
    {0},
};

bool single_sign_on_begin(struct single_sign_on *self, json_t *body, result_fn *on_result,
                          void *user, struct error *err) {
    static const struct schema fields[] = {
        {"redirectUri", SCHEMA_TEXT, .required = true, .max = 2000}, {0}};
    char random[33];
    if (!schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = fields}, body, err))
        return false;
    crypto_random_hex(random, sizeof random - 1);
    AUTO_FREE char *ticket =
        memory_format("%lld:%s", (long long)clock_wall_ms() + TICKET_MS, random);
    json_auto_t *flow = flow_of(self, ticket, body);
    return ask_provider((struct call){self, ticket, on_result, user}, flow, err);
}

bool single_sign_on_finish(struct single_sign_on *self, json_t *body, result_fn *on_result,
                           void *user, struct error *err) {
    if (!schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = finish_fields}, body, err))
        return false;
    struct span ticket = json_span(json_at(body, "ticket"));
    json_auto_t *flow = flow_of(self, ticket.data, body);
    int64_t until_ms = 0;
    if (!crypto_text_equals(json_text_at(flow, "state"), json_text_at(body, "state")) ||
        !text_to_number(span_cut(&ticket, ':'), clock_wall_ms(), INT64_MAX / 16, &until_ms))
        return error_set(err, ERR_UNAUTHORIZED,
                         "this sign-in began in another tab, or over 15 minutes ago; begin again");
    return ask_provider((struct call){self, NULL, on_result, user}, flow, err);
}
