#include "orchestrator/session/archive/step_capture.h"

#include "base/text.h"
#include "orchestrator/session/core/journal.h"

static bool is_step(const struct journal_entry *entry) {
    const char *type = entry->action->type;
    if (text_equals(type, "navigate"))
        return text_equals(json_text_at(entry->fields, "frame"), "top");
    return text_has_word("click drag key input select dialog.answer tab.open tab.close", type) &&
           !text_equals(entry->action->actor, "page");
}

static void on_entry_logged(void *spooler, const struct journal_entry *entry) {
    if (!spooler_keeps_all(spooler) || !is_step(entry))
        return;
    json_t *step =
        json_pack("{sI sI ss ss}", "seq", (json_int_t)entry->seq, "ms", (json_int_t)entry->ms,
                  "actor", entry->action->actor, "type", entry->action->type);
    json_object_update(step, (json_t *)entry->fields);
    spooler_add_sent(spooler, SPOOL_STEP, json_pack("{so}", "entry", step), SPAN(""));
}

void step_capture_begin(struct session *session, struct spooler *spooler) {
    static const struct journal_events events = {.on_entry_logged = on_entry_logged};
    journal_subscribe(session->journal, &events, spooler);
}
