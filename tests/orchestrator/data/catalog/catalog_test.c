#include "orchestrator/data/catalog/catalog.h"

#include "tests/support/unit.h"

static bool insert(void *succeeds, struct catalog *catalog, struct error *err) {
    cr_assert(catalog_do_now(catalog, "INSERT INTO progress VALUES ('a', 1)", NULL, err), "%s",
              err->message);
    return *(bool *)succeeds || error_set(err, ERR_CONFLICT, "refused");
}

Test(catalog, a_transaction_that_fails_leaves_nothing) {
    struct scratch folder = scratch_new();
    struct error err;
    struct catalog *catalog = catalog_open(NULL, folder.path, CATALOG_FILE, true, &err);
    cr_assert(catalog, "%s", err.message);
    cr_assert_not(catalog_transact_now(catalog, insert, &(bool){false}, &err));
    cr_assert_str_eq(err.message, "refused");
    cr_assert(catalog_transact_now(catalog, insert, &(bool){true}, &err));
    json_auto_t *rows = catalog_run_now(catalog, "SELECT * FROM progress", NULL, &err);
    cr_assert_eq(json_array_size(rows), 1);
    catalog_close(catalog);
    scratch_remove(&folder);
}
