#include "orchestrator/server/records/evidence_check.h"

#include "base/memory.h"
#include "base/os/process.h"

struct check {
    result_fn *on_report;
    void *user;
};

static void on_child_done(void *user, int status, struct span output) {
    static const struct error failed = {ERR_SYSTEM,
                                        "the check could not be run; see the server's log"};
    AUTO_FREE struct check *check = user;
    json_auto_t *report = status ? NULL : json_loadb(output.data, output.len, 0, NULL);
    check->on_report(check->user, report, report ? NULL : &failed);
}

void evidence_check_run(uv_loop_t *loop, int data_fd, const char *verb, json_t *order,
                        result_fn *on_report, void *user) {
    const char *argv[] = {"vitrine-evidence", verb, NULL};
    AUTO_FREE char *text = json_compact(order);
    struct check *check = memory_new(sizeof *check);
    struct error err;
    json_decref(order);
    *check = (struct check){on_report, user};
    if (process_run(loop, argv, span_of(text), data_fd, on_child_done, check, &err))
        return;
    free(check);
    callback_result(loop, on_report, user, NULL, &err);
}
