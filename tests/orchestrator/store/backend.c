#include "tests/orchestrator/store/backend.h"

#include "base/os/process.h"
#include "orchestrator/fleet/fleet.h"
#include "orchestrator/store/local/local_storage.h"
#include "tests/support/unit.h"

#define NODE "one"

static struct scratch folder, secrets;
static struct data_folder data;
static struct settings *settings;
static struct storage *storage;

static json_t *fleet_settings(const char *port) {
    struct error err;
    char prefix[17];
    secrets = scratch_new();
    struct data_folder keys = {.fd = secrets.fd};
    cr_assert(data_folder_load_keys(&keys, NULL, &err), "%s", err.message);
    cr_assert(file_write(secrets.fd, DATA_ADMIN_KEY, SPAN("a-key-for-tests-alone-0123456789abcdef"),
                         &err));
    crypto_random_hex(prefix, sizeof prefix - 1);
    return json_pack("{so so ss}", "bucket", json_sprintf("s3://plain/%s", prefix), "endpoint",
                     json_sprintf("http://127.0.0.1:%s", port), "secrets", secrets.path);
}

struct storage *backend_open(void) {
    struct error err;
    cr_assert_geq(sodium_init(), 0);
    folder = scratch_new();
    const char *port = getenv("STORE_PORT");
    json_auto_t *document =
        json_pack("{ss ss s[] si so*}", "data", folder.path, "node", NODE, "allow", "sandboxUid",
                  (int)geteuid(), "fleet", port ? fleet_settings(port) : NULL);
    settings = settings_from_document(document);
    cr_assert(data_folder_open(&data, folder.path, settings->fleet.secrets, &err), "%s",
              err.message);
    uv_loop_t *loop = backend_loop();
    storage = port ? fleet_open(loop, settings, &data, disk_new(loop, &data, 8), &err)
                   : local_storage_open(loop, settings, &data, &err);
    cr_assert(storage && storage->start(storage, "127.0.0.1:1", &err), "%s", err.message);
    return storage;
}

/* The backend's threads may still be writing, so what cannot be removed is left. */
void backend_remove(void) {
    struct error ignored;
    file_remove_tree(AT_FDCWD, folder.path, &ignored);
    if (*secrets.path)
        scratch_remove(&secrets);
}

uv_loop_t *backend_loop(void) {
    return uv_default_loop();
}

struct data_folder *backend_data(void) {
    return &data;
}

const char *backend_node(void) {
    return NODE;
}

void outcome_result(void *user, json_t *result, const struct error *failure) {
    struct outcome *outcome = user;
    cr_assert_eq(outcome->calls++, 0, "the callback fired twice");
    outcome->failed = failure != NULL;
    if (failure)
        outcome->failure = *failure;
    outcome->result = json_incref(result);
}

void outcome_done(void *user, const struct error *failure) {
    outcome_result(user, NULL, failure);
}

bool backend_await(struct outcome *outcome) {
    cr_assert_eq(outcome->calls, 0, "the callback fired from inside the call");
    BACKEND_UNTIL(outcome->calls);
    return !outcome->failed;
}
