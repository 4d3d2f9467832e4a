/* vitrine-learn learn | test: reads what hosts wrote, so it is confined and holds no key.
 * Descriptor 3 is the folder of sealed sessions, and standard input is {policy, sessions}, with a
 * policy that the server has checked. It prints the result of learner_run or trial_run, or {error}.
 */
#include "base/memory.h"
#include "base/os/confine.h"
#include "base/os/file.h"
#include "base/os/landlock.h"
#include "base/os/process.h"
#include "orchestrator/learning/learner.h"
#include "orchestrator/learning/trial.h"

#define FOLDER_FD 3

static json_t *run(bool learns, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 16 * MIB};
    if (!landlock_restrict(&(int){FOLDER_FD}, 1, false, err) || !confine_self(CONFINE_FILES, err) ||
        !file_read_all(STDIN_FILENO, &text, err))
        return NULL;
    json_auto_t *order = json_read_document(bytes_span(&text), err);
    if (!order)
        return NULL;
    AUTO_POLICY const struct policy *policy = policy_new(json_at(order, "policy"));
    return (learns ? learner_run : trial_run)(FOLDER_FD, json_at(order, "sessions"), policy, err);
}

int main(int argc, char **argv) {
    if (!process_prepare())
        return 1;
    if (argc != 2 || !text_has_word("learn test", argv[1])) {
        fputs("vitrine-learn is started by `vitrine serve`.\n", stderr);
        return 2;
    }
    struct error err;
    json_auto_t *result = run(text_equals(argv[1], "learn"), &err)
                              ?: json_pack("{so}", "error", json_clean(err.message));
    AUTO_FREE char *text = json_compact(result);
    return !file_write_all(STDOUT_FILENO, span_of(text), &err);
}
