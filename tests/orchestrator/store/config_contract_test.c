#include "base/clock.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/store/package_folder.h"
#include "tests/orchestrator/store/backend.h"
#include "tests/support/unit.h"

static struct config_store *store;
static struct outcome last;
static json_t *events; /* each as a line of words */
static int checks;
static bool refuses;

static void on_key_changed(void *user, const char *name) {
    json_array_append_new(user, json_sprintf("key %s", name));
}

static void on_identity_changed(void *user, const char *name) {
    json_array_append_new(user, json_sprintf("identity %s", name));
}

static void on_key_revoked(void *user, const char *name, const char *by) {
    cr_assert(json_text_at(config_key(store->content, name), "revokedAt"));
    json_array_append_new(user, json_sprintf("%s revoked %s", by, name));
}

static void on_identity_deleted(void *user, const char *name, const char *by) {
    cr_assert_null(config_identity(store->content, name));
    json_array_append_new(user, json_sprintf("%s deleted %s", by, name));
}

static void open_store(void) {
    static const struct config_events callbacks = {.on_key_changed = on_key_changed,
                                                   .on_identity_changed = on_identity_changed,
                                                   .on_key_revoked = on_key_revoked,
                                                   .on_identity_deleted = on_identity_deleted};
    store = backend_open()->config;
    events = json_array();
    subscribers_add(&store->subscribers, &callbacks, events);
}

TestSuite(config_contract, .init = open_store, .fini = backend_remove, .timeout = 60);

static bool on_checked(void *user, struct error *err) {
    (void)user;
    checks++;
    return !refuses || error_set(err, ERR_SYSTEM, "the log is full");
}

/* Takes `change.value`. */
static void begin(config_edit_fn *edit, struct config_change change, struct outcome *outcome) {
    *outcome = (struct outcome){0};
    change.by = change.by ?: "admin";
    store->ops->edit(store, edit, &change,
                     &(struct config_request){on_checked, outcome_done, outcome});
    json_decref(change.value);
}

static bool make(config_edit_fn *edit, struct config_change change) {
    begin(edit, change, &last);
    return backend_await(&last);
}

static struct config_change new_key(const char *name, const char *identity) {
    return (struct config_change){.key = name,
                                  .value = json_pack("{ss ss s[s*]}", "hash",
                                                     crypto_digest(span_of(name)).hex, "role",
                                                     "agent", "identities", identity)};
}

static struct config_change policy_for(const char *name, const char *engine) {
    return (struct config_change){.identity = name,
                                  .value = json_pack("{s{ss s{ss}} s{}}", "policy", "name", name,
                                                     "browser", "engine", engine, "secrets")};
}

static struct config_change secret_for(const char *identity, const char *name) {
    return (struct config_change){.identity = identity, .name = name, .value = json_string("box")};
}

static json_t *part_of(const char *identity, const char *path) {
    return json_at(config_identity(store->content, identity), path);
}

static bool install(const char *identity, const char *name, const char *package) {
    struct error err;
    AUTO_FD int fd = package_folder_make_file(backend_data()->extensions_fd, &err);
    cr_assert(file_write_all(fd, span_of(package), &err));
    json_auto_t *record = json_pack("{ss ss s[]}", "name", name, "sha256",
                                    crypto_digest(span_of(package)).hex, "permissions");
    struct config_change change = {
        .by = "admin", .identity = identity, .name = name, .value = record};
    last = (struct outcome){0};
    store->ops->put_package(store, fd, &change,
                            &(struct config_request){on_checked, outcome_done, &last});
    return backend_await(&last);
}

static bool is_on_disk(const char *package) {
    return faccessat(backend_data()->extensions_fd, crypto_digest(span_of(package)).hex, F_OK, 0) ==
           0;
}

static void assert_events(const char *expected) {
    AUTO_FREE char *seen = json_compact(events);
    cr_assert_str_eq(seen, expected);
    json_array_clear(events);
}

Test(config_contract, starts_with_the_admin_key_that_is_in_the_data_folder) {
    AUTO_BYTES struct bytes text = {.limit = KIB};
    struct error err;
    cr_assert(file_read(backend_data()->fd, DATA_ADMIN_KEY, &text, &err));
    const json_t *admin = config_key(store->content, "admin");
    cr_assert_str_eq(json_text_at(admin, "hash"), crypto_digest(span_trim(bytes_span(&text))).hex);
    cr_assert_str_eq(json_text_at(admin, "role"), "admin");
    cr_assert_gt(clock_parse(json_text_at(store->content, "createdAt")), 0);
    cr_assert(store->ops->check_fresh(store, &err));
}

Test(config_contract, a_revoked_key_keeps_its_name_and_changes_nothing) {
    cr_assert(make(config_create_key, new_key("bot", NULL)));
    cr_assert_str_eq(json_text_at(config_key(store->content, "bot"), "issuer"), "admin");
    cr_assert(make(config_revoke_key, (struct config_change){.key = "bot"}));
    assert_events("[\"key bot\",\"key bot\",\"admin revoked bot\"]");

    cr_assert_not(make(config_create_key, new_key("bot", NULL)));
    cr_assert_eq(last.failure.kind, ERR_CONFLICT);
    struct config_change change = policy_for("shop", "shell");
    change.by = "bot";
    cr_assert_not(make(config_apply_policy, change));
    cr_assert_eq(last.failure.kind, ERR_UNAUTHORIZED);
    assert_events("[]");
}

Test(config_contract, a_key_needs_its_identities_to_exist) {
    cr_assert_not(make(config_create_key, new_key("bot", "shop")));
    cr_assert_eq(last.failure.kind, ERR_NOT_FOUND);
    cr_assert(make(config_apply_policy, policy_for("shop", "shell")));
    cr_assert(make(config_create_key, new_key("bot", "shop")));
    cr_assert(make(config_create_key, new_key("other", "default")));
    cr_assert_str_eq(json_string_value(part_of("shop", "policy.name")), "shop");
}

Test(config_contract, a_change_is_logged_only_if_it_passes_and_made_only_if_it_is_logged) {
    cr_assert_not(make(config_set_secret, secret_for("missing", "pin")));
    cr_assert_eq(checks, 0);
    refuses = true;
    cr_assert_not(make(config_apply_policy, policy_for("shop", "shell")));
    cr_assert_str_eq(last.failure.message, "the log is full");
    cr_assert_null(config_identity(store->content, "shop"));
    assert_events("[]");
}

Test(config_contract, a_deleted_identity_leaves_nothing_to_the_next_of_its_name) {
    cr_assert(make(config_apply_policy, policy_for("shop", "full")));
    cr_assert(make(config_set_secret, secret_for("shop", "pin")));
    cr_assert(install("shop", "tool", "package"));
    cr_assert(make(config_delete_identity, (struct config_change){.identity = "shop"}));
    cr_assert_str_eq(json_string_value(json_array_get(events, json_array_size(events) - 1)),
                     "admin deleted shop");
    cr_assert(make(config_apply_policy, policy_for("shop", "full")));
    cr_assert_eq(json_object_size(part_of("shop", "secrets")), 0);
    cr_assert_null(part_of("shop", "extensions"));
    BACKEND_UNTIL(!is_on_disk("package"));
}

Test(config_contract, the_built_in_identity_takes_secrets_and_cannot_be_deleted) {
    cr_assert(make(config_set_secret, secret_for("default", "pin")));
    cr_assert_not(make(config_delete_identity, (struct config_change){.identity = "default"}));
    cr_assert_eq(last.failure.kind, ERR_CONFLICT);
    cr_assert_eq(json_object_size(part_of("default", "secrets")), 1);
}

Test(config_contract, edits_that_overlap_are_checked_against_each_other) {
    struct outcome deleted, put, first, second;
    cr_assert(make(config_apply_policy, policy_for("shop", "shell")));
    begin(config_delete_identity, (struct config_change){.identity = "shop"}, &deleted);
    begin(config_set_secret, secret_for("shop", "late"), &put);
    begin(config_create_key, new_key("twin", NULL), &first);
    begin(config_create_key, new_key("twin", NULL), &second);
    BACKEND_UNTIL(deleted.calls && put.calls && first.calls && second.calls);
    cr_assert(!deleted.failed && !first.failed);
    cr_assert_eq(put.failure.kind, ERR_NOT_FOUND);
    cr_assert_eq(second.failure.kind, ERR_CONFLICT);
    cr_assert_null(config_identity(store->content, "shop"));
}

Test(config_contract, a_package_can_be_opened_while_some_extension_names_it) {
    struct error err;
    struct digest hash = crypto_digest(SPAN("package"));
    cr_assert(make(config_apply_policy, policy_for("shop", "full")));
    cr_assert(install("shop", "one", "package"));
    cr_assert(install("shop", "two", "package"));
    cr_assert(
        make(config_remove_extension, (struct config_change){.identity = "shop", .name = "one"}));
    BACKEND_UNTIL(store->ops->check_package(store, "two", hash.hex, &err));
    AUTO_FD int fd = store->ops->open_package(store, "two", hash.hex, &err);
    AUTO_BYTES struct bytes content = {.limit = KIB};
    cr_assert(file_read_all(fd, &content, &err));
    cr_assert(span_equals(bytes_span(&content), "package"));

    cr_assert(
        make(config_remove_extension, (struct config_change){.identity = "shop", .name = "two"}));
    BACKEND_UNTIL(!is_on_disk("package"));
    cr_assert_eq(store->ops->open_package(store, "two", hash.hex, &err), -1);
    cr_assert_eq(err.kind, ERR_UNAVAILABLE);
}

Test(config_contract, a_policy_and_the_extensions_must_fit_each_other) {
    cr_assert(make(config_apply_policy, policy_for("shop", "shell")));
    cr_assert_not(install("shop", "tool", "package"));
    cr_assert_not(is_on_disk("package"));
    cr_assert(make(config_apply_policy, policy_for("shop", "full")));
    cr_assert(install("shop", "tool", "package"));
    cr_assert_not(make(config_apply_policy, policy_for("shop", "shell")));
    cr_assert(text_starts(last.failure.message, CONFIG_POLICY_MISFIT));
}

Test(config_contract, a_sign_out_ends_that_sign_in_alone) {
    int64_t until_ms = clock_wall_ms() + 60000;
    cr_assert(
        make(config_sign_out,
             (struct config_change){.key = "admin", .name = "a", .value = json_integer(until_ms)}));
    cr_assert(config_is_signed_out(store->content, "admin", "a", until_ms));
    cr_assert_not(config_is_signed_out(store->content, "admin", "b", until_ms));
}

Test(config_contract, a_store_that_may_be_behind_can_be_refreshed) {
    struct outcome fresh = {0};
    bool waits = store->ops->refresh(store, outcome_done, &fresh);
    cr_assert_eq(waits, store->ops->may_be_behind(store));
    cr_assert(!waits || backend_await(&fresh));
}
