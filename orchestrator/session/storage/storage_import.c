#include "orchestrator/session/storage/storage_import.h"

#include "base/memory.h"

struct import {
    struct session *session;
    struct storage_tab *tab;
    struct context_storage *contexts;
    json_t *origins;
    size_t index; /* of the origin that is being written */
};

static const char *present_origin(const struct import *import) {
    return json_text_or(json_array_get(import->origins, import->index), "origin", "");
}

static void import_free(struct import *import) {
    json_decref(import->origins);
    free(import);
}

static void write_origin(struct import *import);

static void on_written(void *user, const json_t *result, const struct error *failure) {
    struct import *import = user;
    struct session *session = import->session;
    (void)result;
    if (failure) {
        AUTO_FREE char *why =
            memory_format("the imported site data of %s could not be written: %s; import a "
                          "mended file, or roll the profile back",
                          present_origin(import), failure->message);
        import_free(import);
        session_end(session, "launchFailed", why, NULL);
        return;
    }
    import->index++;
    if (import->index < json_array_size(import->origins) && session->state == SESSION_STARTING) {
        write_origin(import);
        return;
    }
    import_free(import);
    session_step(session, SESSION_STARTING);
}

static void write_origin(struct import *import) {
    AUTO_FREE char *entries = json_compact(json_array_get(import->origins, import->index));
    context_storage_note_import(import->contexts, present_origin(import));
    storage_tab_run(import->tab,
                    (struct storage_job){.origin = present_origin(import),
                                         .operation = "import",
                                         .input = json_pack("{ss}", "entries", entries),
                                         .on_done = on_written,
                                         .user = import});
}

void storage_import_begin(struct session *session, struct storage_tab *tab,
                          struct context_storage *contexts, json_t *origins) {
    if (!json_array_size(origins))
        return;
    struct import *import = memory_new(sizeof *import);
    *import = (struct import){session, tab, contexts, json_incref(origins), 0};
    session_await(session, SESSION_STARTING);
    write_origin(import);
}
