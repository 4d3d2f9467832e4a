#include "orchestrator/session/core/flags.h"

#include "base/memory.h"
#include "orchestrator/session/core/journal.h"

struct flags {
    struct session *session;
    json_t *subjects[FLAG_KINDS]; /* as keys */
};

enum monitor_action flags_action(const struct session *session, enum flag_kind kind) {
    const struct monitor_policy *monitor = &session->policy->monitor;
    const enum monitor_action actions[FLAG_KINDS] = {MONITOR_FLAG, monitor->data_flow,
                                                     monitor->hidden_text, monitor->unusual};
    return actions[kind];
}

const char *flags_policy_key(enum flag_kind kind) {
    static const char *const keys[FLAG_KINDS] = {"requests", "monitor.dataFlow",
                                                 "monitor.hiddenText", "monitor.unusual"};
    return keys[kind];
}

void flags_raise(struct flags *flags, struct flag flag) {
    struct session *session = flags->session;
    json_auto_t *details = flag.details;
    json_t *subjects = flags->subjects[flag.kind];
    struct digest subject = crypto_digest(span_of(flag.subject));
    if (json_object_get(subjects, subject.hex) || json_object_size(subjects) >= FLAGS_MAX_OF_KIND)
        return;
    json_object_set_new(subjects, subject.hex, json_true());
    enum monitor_action action = flags_action(session, flag.kind);
    json_auto_t *message =
        journal_text(session->journal, span_of(flag.message), FLAG_MESSAGE_LIMIT);
    json_t *fields = json_pack("{ss sO ss}", "kind", flag_kind_names[flag.kind], "message", message,
                               "action", monitor_action_names[action]);
    json_object_update(fields, details);
    journal_write(session->journal, &(struct action){"system", NULL, "monitor", "flag"}, fields);
    /* The agent reads why its session ended, and must not be told what a page has hidden. */
    AUTO_FREE char *why = memory_format("%s is \"end\"; the session's flag says what it found",
                                        flags_policy_key(flag.kind));
    if (action == MONITOR_END)
        session_end(session, "monitor", why, NULL);
}

struct flags *flags_new(struct session *session) {
    struct flags *flags = memory_new(sizeof *flags);
    flags->session = session;
    for (size_t kind = 0; kind < FLAG_KINDS; kind++)
        flags->subjects[kind] = json_object();
    return flags;
}

static void destroy(void *user) {
    struct flags *flags = user;
    for (size_t kind = 0; kind < FLAG_KINDS; kind++)
        json_decref(flags->subjects[kind]);
    free(flags);
}

const struct part flags_part = {.free = destroy};
