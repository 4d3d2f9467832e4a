#include "profiles/context.h"
#include "tests/orchestrator/store/backend.h"
#include "tests/support/unit.h"

static struct storage *storage;
static struct profile_store *store;
static const struct profile_access to_read = {.pins = true}, to_edit = {true, true, PROFILE_LATEST};

static void open_store(void) {
    storage = backend_open();
    store = storage->profiles;
}

TestSuite(profile_contract, .init = open_store, .fini = backend_remove, .timeout = 120);

static void await(struct outcome *outcome) {
    cr_assert(backend_await(outcome), "%s", outcome->failure.message);
}

static struct profile_lease *acquire(const struct profile_folder *folder,
                                     struct profile_access access) {
    struct outcome ready = {0};
    struct profile_lease *lease = store->ops->acquire(store, folder, access, outcome_done, &ready);
    await(&ready);
    return lease;
}

static void write_and_commit(struct profile_lease *lease, int cookie) {
    struct error err;
    struct outcome committed = {0};
    json_auto_t *jar = json_pack("{s[i] s[]}", "cookies", cookie, "origins"), *note = json_object();
    json_auto_t *made = profile_folder_commit_jar(&lease->folder, jar, note, &err);
    cr_assert(made, "%s", err.message);
    store->ops->commit(lease, outcome_done, &committed);
    await(&committed);
}

static int64_t stored_cookie(const struct profile_folder *folder) {
    struct error err;
    struct profile_lease *lease = acquire(folder, to_read);
    json_auto_t *jar = profile_folder_read_jar(folder, &err);
    cr_assert(jar, "%s", err.message);
    store->ops->release(lease);
    return json_integer_value(json_array_get(json_at(jar, "cookies"), 0));
}

static json_t *versions_of(const struct profile_folder *folder) {
    struct outcome listed = {0};
    store->ops->list(store, folder, outcome_result, &listed);
    await(&listed);
    return listed.result;
}

static size_t count_versions(const struct profile_folder *folder) {
    json_auto_t *versions = versions_of(folder);
    return json_array_size(versions);
}

static bool create(struct profile_folder *folder, const char *name, struct outcome *outcome) {
    json_auto_t *description = json_pack("{ss ss}", "name", name, "key", "robot");
    context_generate_id(folder);
    store->ops->create(store, folder, description, outcome_done, outcome);
    return backend_await(outcome);
}

static bool exists(const struct profile_folder *folder) {
    struct outcome described = {0};
    store->ops->describe(store, folder, outcome_result, &described);
    cr_assert(backend_await(&described) || described.failure.kind == ERR_NOT_FOUND);
    json_decref(described.result);
    return !described.failed;
}

Test(profile_contract, a_profile_that_nobody_wrote_is_empty) {
    struct profile_folder folder = profile_store_folder(store, "default", "default");
    cr_assert_eq(count_versions(&folder), 0);
    cr_assert_eq(stored_cookie(&folder), 0);
    cr_assert_not(exists(&folder));
}

Test(profile_contract, committed_versions_are_listed_newest_first_up_to_the_limit) {
    struct profile_folder folder = profile_store_folder(store, "default", "default");
    struct profile_folder other = profile_store_folder(store, "default", "other");
    for (int i = 1; i <= PROFILE_FOLDER_KEPT_VERSIONS + 1; i++)
        write_and_commit(acquire(&folder, to_edit), 100 + i);
    json_auto_t *versions = versions_of(&folder);
    cr_assert_eq(json_array_size(versions), PROFILE_FOLDER_KEPT_VERSIONS);
    cr_assert_eq(json_int_or(json_array_get(versions, 0), "version", 0), 11);
    cr_assert_eq(json_int_or(json_array_get(versions, 9), "version", 0), 2);
    cr_assert_eq(stored_cookie(&folder), 111);
    cr_assert(exists(&folder));
    cr_assert_eq(count_versions(&other), 0);
}

Test(profile_contract, a_lease_on_an_earlier_version_has_its_files) {
    struct profile_folder folder = profile_store_folder(store, "default", "default");
    struct outcome committed = {0};
    struct error err;
    write_and_commit(acquire(&folder, to_edit), 7);
    write_and_commit(acquire(&folder, to_edit), 8);
    struct profile_lease *lease = acquire(&folder, (struct profile_access){true, true, 1});
    json_auto_t *note = json_object(), *made = profile_folder_roll_back(&folder, 1, note, &err);
    cr_assert(made, "%s", err.message);
    store->ops->commit(lease, outcome_done, &committed);
    await(&committed);
    cr_assert_eq(count_versions(&folder), 3);
    cr_assert_eq(stored_cookie(&folder), 7);
}

Test(profile_contract, a_running_writer_saves_more_than_once_and_then_frees_the_profile) {
    struct profile_folder folder = profile_store_folder(store, "default", "default");
    struct error err;
    struct profile_lease *starting = acquire(&folder, (struct profile_access){.writes = true});
    cr_assert(store->ops->is_current(starting, &folder, true));
    struct profile_lease *held =
        store->ops->hold(store, &folder, &(struct profile_writer){"one-1", "robot", false});
    store->ops->release(starting);
    write_and_commit(store->ops->begin_save(held, &err), 1);
    cr_assert_eq(stored_cookie(&folder), 1, "others read while it writes");

    store->ops->mark_closing(held);
    struct profile_lease *last = store->ops->begin_save(held, &err);
    store->ops->release(held);
    write_and_commit(last, 2);
    write_and_commit(acquire(&folder, to_edit), 3);
    cr_assert_eq(count_versions(&folder), 3);
}

Test(profile_contract, a_context_keeps_its_description_and_its_name_is_unique_in_any_case) {
    struct profile_folder folder = profile_store_folder(store, "default", ""), twin = folder;
    struct outcome first = {0}, second = {0}, described = {0};
    cr_assert(create(&folder, "Shop", &first), "%s", first.failure.message);
    store->ops->describe(store, &folder, outcome_result, &described);
    await(&described);
    json_auto_t *description = described.result;
    cr_assert_str_eq(json_text_at(description, "name"), "Shop");
    cr_assert_str_eq(json_text_at(description, "key"), "robot");
    cr_assert_str_eq(json_text_at(description, "updatedAt"),
                     json_text_at(description, "createdAt"));
    cr_assert_not(create(&twin, "SHOP", &second));
    cr_assert_eq(second.failure.kind, ERR_CONFLICT);
    assert_contains(second.failure.message, folder.context);
}

Test(profile_contract, no_session_starts_from_a_generated_context_that_does_not_exist) {
    struct profile_folder folder = profile_store_folder(store, "default", "");
    struct outcome ready = {0};
    context_generate_id(&folder);
    cr_assert_not(store->ops->is_current(NULL, &folder, false));
    struct profile_lease *lease =
        store->ops->acquire(store, &folder, (struct profile_access){0}, outcome_done, &ready);
    cr_assert_not(backend_await(&ready));
    cr_assert_eq(ready.failure.kind, ERR_NOT_FOUND);
    store->ops->release(lease);
}

struct erasure {
    struct profile_lease *lease;
    struct outcome erased;
};

static void erase_now(void *user, const struct error *failure) {
    struct erasure *erasure = user;
    cr_assert_null(failure, "%s", failure ? failure->message : "");
    store->ops->erase(erasure->lease, outcome_done, &erasure->erased);
}

Test(profile_contract, erasing_takes_the_offers_too_and_frees_the_name) {
    struct profile_folder folder = profile_store_folder(store, "default", "");
    struct profile_folder other = profile_store_folder(store, "default", "other");
    struct outcome first = {0}, second = {0};
    cr_assert(create(&folder, "shop", &first));
    struct profile_folder offers = profile_offers_of(&folder);
    write_and_commit(acquire(&folder, to_edit), 1);
    write_and_commit(acquire(&offers, to_edit), 2);
    write_and_commit(acquire(&other, to_edit), 3);
    struct profile_lease *starting = acquire(&folder, (struct profile_access){0});

    struct erasure erasure = {0};
    erasure.lease = store->ops->acquire(store, &folder, PROFILE_TO_ERASE, erase_now, &erasure);
    await(&erasure.erased);
    cr_assert_not(exists(&folder) || exists(&offers));
    cr_assert_not(store->ops->is_current(starting, &folder, false));
    store->ops->release(starting);
    cr_assert_eq(stored_cookie(&other), 3);
    cr_assert(create(&folder, "shop", &second), "%s", second.failure.message);
}

static void edit_identity(config_edit_fn *edit, json_t *value) {
    struct outcome edited = {0};
    storage->config->ops->edit(
        storage->config, edit,
        &(struct config_change){.by = CONFIG_ADMIN_KEY, .identity = "shop", .value = value},
        &(struct config_request){.on_done = outcome_done, .user = &edited});
    await(&edited);
}

Test(profile_contract, an_identity_that_is_deleted_and_made_again_starts_empty) {
    struct profile_folder doomed = profile_store_folder(store, "shop", "default");
    struct profile_folder spared = profile_store_folder(store, "default", "default");
    json_auto_t *identity = unit_json("{'policy': {'name': 'shop'}, 'secrets': {}}");
    struct outcome erased = {0};
    edit_identity(config_apply_policy, identity);
    write_and_commit(acquire(&doomed, to_edit), 1);
    write_and_commit(acquire(&spared, to_edit), 2);
    edit_identity(config_delete_identity, NULL);
    store->ops->erase_identity(store, "shop", outcome_done, &erased);
    await(&erased);
    edit_identity(config_apply_policy, identity);
    cr_assert_eq(count_versions(&doomed), 0);
    cr_assert_eq(stored_cookie(&doomed), 0);
    cr_assert_eq(stored_cookie(&spared), 2);
}
