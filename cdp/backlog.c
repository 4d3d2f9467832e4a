#include "cdp/backlog.h"

#include "base/memory.h"
#include "base/text.h"

void cdp_backlog_init(struct cdp_backlog *backlog) {
    *backlog = (struct cdp_backlog){0};
    TAILQ_INIT(&backlog->commands);
}

bool cdp_backlog_add(struct cdp_backlog *backlog, void *owner, struct span text,
                     struct error *err) {
    if (backlog->count >= CDP_BACKLOG_COMMANDS || text.len > CDP_BACKLOG_BYTES - backlog->bytes)
        return error_set(err, ERR_LIMIT,
                         "a person has control, and %d commands or %zu MiB wait already; send it "
                         "again once those are answered",
                         CDP_BACKLOG_COMMANDS, CDP_BACKLOG_BYTES / MIB);
    struct cdp_waiting_command *command = memory_new(sizeof *command + text.len);
    command->owner = owner;
    command->text = (struct span){memcpy(command + 1, text.data, text.len), text.len};
    TAILQ_INSERT_TAIL(&backlog->commands, command, link);
    backlog->count++;
    backlog->bytes += text.len;
    return true;
}

static struct cdp_waiting_command *unlist(struct cdp_backlog *backlog,
                                          struct cdp_waiting_command *command) {
    TAILQ_REMOVE(&backlog->commands, command, link);
    backlog->count--;
    backlog->bytes -= command->text.len;
    return command;
}

struct cdp_waiting_command *cdp_backlog_take(struct cdp_backlog *backlog) {
    return backlog->count ? unlist(backlog, TAILQ_FIRST(&backlog->commands)) : NULL;
}

void cdp_backlog_drop(struct cdp_backlog *backlog, const void *owner) {
    for (struct cdp_waiting_command *command = TAILQ_FIRST(&backlog->commands), *next; command;
         command = next) {
        next = TAILQ_NEXT(command, link);
        if (command->owner == owner)
            free(unlist(backlog, command));
    }
}

bool cdp_backlog_lets_pass(const char *method) {
    static const char *const methods[] = {"Fetch.continueRequest",
                                          "Fetch.continueResponse",
                                          "Fetch.continueWithAuth",
                                          "Fetch.failRequest",
                                          "Fetch.fulfillRequest",
                                          "Fetch.getResponseBody",
                                          "Debugger.resume",
                                          "Runtime.runIfWaitingForDebugger",
                                          "Page.screencastFrameAck",
                                          "Vitrine.getSession",
                                          "Vitrine.requestHandoff",
                                          "Vitrine.beginTool",
                                          NULL};
    return text_listed(method, methods);
}
