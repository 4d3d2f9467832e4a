/* Writes the session's `flag` entries, each finding only once. */
#pragma once
#include "orchestrator/session/core/parts.h"
#include "orchestrator/session/core/state.h"
#include "recorder/log/flag.h"

struct flags;
extern const struct part flags_part;

struct flag {
    enum flag_kind kind;
    const char *subject; /* findings of one kind with the same subject are the same finding */
    const char *message; /* a sentence without its full stop */
    json_t *details;     /* further fields of the entry; may be NULL */
};

struct flags *flags_new(struct session *session);
/* Takes the flag's `details`. It ends the session if the policy says so for this kind. */
void flags_raise(struct flags *flags, struct flag flag);

/* What the policy does about a finding of this kind, and the key that says so. */
enum monitor_action flags_action(const struct session *session, enum flag_kind kind);
const char *flags_policy_key(enum flag_kind kind);
