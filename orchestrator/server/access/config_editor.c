#include "orchestrator/server/access/config_editor.h"

#include "base/memory.h"

struct submission {
    const struct config_editor *editor;
    struct audited_edit edit; /* of its `change`, nothing stays valid */
    char by[TEXT_NAME_SIZE];
    result_fn *on_result;
    void *user;
};

static bool write_entry(void *user, struct error *err) {
    struct submission *submission = user;
    struct audited_edit *edit = &submission->edit;
    if (edit->complete_fields)
        edit->complete_fields(edit->audit_fields, submission->editor->store->content);
    return audit_write(submission->editor->audit, submission->by, edit->audit_type,
                       take_json(&edit->audit_fields), err);
}

static void on_stored(void *user, const struct error *failure) {
    AUTO_FREE struct submission *submission = user;
    struct error err;
    if (!failure && submission->edit.is_audited_after && !write_entry(submission, &err))
        failure = &err;
    submission->on_result(submission->user, failure ? NULL : submission->edit.result, failure);
    json_decref(submission->edit.audit_fields);
    json_decref(submission->edit.result);
}

void config_editor_submit(const struct config_editor *editor, const struct audited_edit *edit,
                          result_fn *on_result, void *user) {
    struct submission *submission = memory_new(sizeof *submission);
    *submission =
        (struct submission){.editor = editor, .edit = *edit, .on_result = on_result, .user = user};
    TEXT_SET(submission->by, edit->change.by);
    struct config_store *store = editor->store;
    struct config_request request = {edit->is_audited_after ? NULL : write_entry, on_stored,
                                     submission};
    if (edit->edit == config_install_extension)
        store->ops->put_package(store, edit->package_fd, &edit->change, &request);
    else
        store->ops->edit(store, edit->edit, &edit->change, &request);
    json_decref(edit->change.value);
}
