/* The services, on a real store and without HTTP. */
#include "orchestrator/server/access/secret_service.h"
#include "orchestrator/server/access/session_token.h"
#include "orchestrator/server/access/sign_in.h"
#include "orchestrator/store/secret_box.h"
#include "tests/orchestrator/store/backend.h"
#include "tests/support/unit.h"

static struct keys *keys;
static struct identities *identities;
static struct secret_service *secrets;
static struct sign_ins *sign_ins;
static struct principal *admin;
static struct outcome last;
static struct error err;

static void open_services(void) {
    static json_t *allow;
    struct storage *storage = backend_open();
    uv_loop_t *loop = backend_loop();
    allow = json_pack("[s]", "127.0.0.1:8080");
    keys = keys_new(loop, storage->config, storage->audit);
    identities = identities_new(loop, storage->config, storage->audit, backend_data(), allow);
    secrets = secret_service_new(loop, storage->config, storage->audit, backend_data(), identities);
    sign_ins = sign_ins_new(loop, storage->config, storage->audit, backend_data(), keys, NULL);
    admin = keys_find_by_name(keys, "admin");
}

TestSuite(access, .init = open_services, .fini = backend_remove, .timeout = 60);

static struct outcome *next(void) {
    json_decref(last.result);
    last = (struct outcome){0};
    return &last;
}

static struct principal *create_key(const char *name, const char *role) {
    json_auto_t *options = json_pack("{ss ss}", "name", name, "role", role);
    keys_create(keys, admin, options, outcome_result, next());
    cr_assert(backend_await(&last), "%s", last.failure.message);
    return keys_find(keys, json_text_at(last.result, "key"));
}

static bool apply(struct principal *asker, const char *name, const char *policy) {
    identities_apply(identities, asker, name, span_of(policy), outcome_result, next());
    return backend_await(&last);
}

Test(access, a_principal_that_is_held_loses_its_role_when_its_key_is_revoked) {
    struct principal *held = principal_ref(create_key("bot", "agent"));
    create_key("other", "agent");
    cr_assert_eq(keys_find_by_name(keys, "bot"), held);
    keys_revoke(keys, admin, "bot", outcome_result, next());
    cr_assert(backend_await(&last));
    cr_assert_eq(held->role, 0);
    cr_assert_null(keys_find_by_name(keys, "bot"));
    principal_unref(held);
}

Test(access, the_services_check_the_role_themselves) {
    struct principal *operator_key = create_key("on-call", "operator");
    cr_assert_not(apply(operator_key, "shop", "{}"));
    cr_assert_eq(last.failure.kind, ERR_DENIED);
    keys_revoke(keys, operator_key, "on-call", outcome_result, next());
    cr_assert_not(backend_await(&last));
    cr_assert_null(keys_list(keys, operator_key, &err));
    cr_assert_null(secret_service_list(secrets, operator_key, "default", &err));
    cr_assert_null(identities_list(identities, create_key("bot", "agent"), &err));
}

Test(access, an_identity_that_is_held_outlasts_a_change) {
    cr_assert(apply(admin, "shop", "{\"browser\": {\"engine\": \"full\"}}"));
    struct identity *held = identity_ref(identities_find(identities, "shop"));
    cr_assert(apply(admin, "other", "{}"));
    cr_assert_eq(identities_find(identities, "shop"), held);
    cr_assert(apply(admin, "shop", "{}"));
    cr_assert_eq(held->policy->browser.engine, ENGINE_FULL);
    cr_assert_str_eq(held->applied_by, "admin");
    cr_assert_eq(identities_find(identities, "shop")->policy->browser.engine, ENGINE_SHELL);
    identity_unref(held);
}

Test(access, the_default_identity_always_exists_and_allows_the_hosts_of_the_setting) {
    cr_assert(apply(admin, "default", "{}"));
    AUTO_FREE char *allow = json_compact(json_at(last.result, "egress.allow"));
    cr_assert_str_eq(allow, "[\"127.0.0.1:8080\"]");
    identities_delete(identities, admin, "default", outcome_result, next());
    cr_assert(backend_await(&last));
    const struct identity *built_in = identities_find(identities, "default");
    cr_assert_null(built_in->applied);
    cr_assert(json_lists(json_at(built_in->policy->document, "egress.allow"), "127.0.0.1:8080"));
}

Test(access, a_session_gets_only_the_secrets_that_its_policy_names) {
    cr_assert(
        apply(admin, "shop",
              "{\"egress\": {\"proxies\": [{\"server\": \"http://user:pass@proxy.test:80\"}]}}"));
    secret_service_set(secrets, admin, "shop", "unused", SPAN("hidden"), outcome_result, next());
    cr_assert(backend_await(&last));
    json_auto_t *values =
        identities_open_secrets(identities, identities_find(identities, "shop"), &err);
    AUTO_FREE char *text = json_compact(values);
    cr_assert(strstr(text, "\"pass\"") && !strstr(text, "hidden"), "%s", text);
}

Test(access, a_secret_opens_only_where_it_was_put) {
    json_auto_t *box = secret_box_seal(backend_data(), "shop", "pin", SPAN("1234"));
    json_auto_t *value = secret_box_open(backend_data(), "shop", "pin", box);
    cr_assert_str_eq(json_string_value(value), "1234");
    cr_assert_null(secret_box_open(backend_data(), "bank", "pin", box));
    cr_assert_null(secret_box_open(backend_data(), "shop", "other", box));
}

static bool opens(struct span token) {
    AUTO_SIGN_IN struct sign_in sign_in = {0};
    struct error ended;
    return sign_ins_open(sign_ins, token, &sign_in, &ended) && sign_in.principal == admin;
}

Test(access, a_sign_in_passes_only_whole_and_until_it_ends) {
    sign_ins_begin(sign_ins, admin, "https://console.test", SPAN(""), outcome_result, next());
    cr_assert(backend_await(&last));
    AUTO_FREE char *token = memory_text(json_string_value(last.result));
    for (size_t len = 0; len < strlen(token); len++)
        cr_assert_not(opens((struct span){token, len}));
    cr_assert(opens(span_of(token)));
    sign_ins_end(sign_ins, span_of(token), outcome_done, next());
    cr_assert(backend_await(&last));
    cr_assert_not(opens(span_of(token)));
}

Test(access, a_session_token_names_one_session) {
    char id[16];
    AUTO_FREE char *token = session_token_make(backend_data(), "one-abc");
    cr_assert(session_token_read(backend_data(), token, id, sizeof id));
    cr_assert_str_eq(id, "one-abc");
    cr_assert_not(session_token_read(backend_data(), token, id, 4));
    token[4] = 'x';
    cr_assert_not(session_token_read(backend_data(), token, id, sizeof id));
    cr_assert_not(session_token_read(backend_data(), "nodash", id, sizeof id));
}
