/* How a service has a change to the config written to the audit log, stored and answered.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/server/access/principal.h"
#include "orchestrator/store/config_store.h"

struct config_editor {
    uv_loop_t *loop;
    struct config_store *store;
    struct audit_log *audit;
};

struct audited_edit {
    config_edit_fn *edit;
    struct config_change change;
    const char *audit_type;
    json_t *audit_fields;
    /* Optional. Adds to the fields from the config as it is when the edit's turn has come. */
    void (*complete_fields)(json_t *fields, const json_t *content);
    bool is_audited_after; /* the change stands even if its entry cannot be written */
    int package_fd;        /* only for config_install_extension */
    json_t *result;        /* for `on_result`, if it all succeeds */
};

/* Takes `change.value`, `audit_fields` and `result`. */
void config_editor_submit(const struct config_editor *editor, const struct audited_edit *edit,
                          result_fn *on_result, void *user);
