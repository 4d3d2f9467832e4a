/* How a part takes a hand in clients' CDP commands. The part exports a `struct command_handler`,
 * session.c gives it a row, and agent/commands.c calls the rows in order. */
#pragma once
#include "orchestrator/session/core/state.h"

/* Each function is optional, and gets the row's object as `user`. */
struct command_handler {
    /* False refuses the command. It may change the command's `params`. */
    bool (*admit)(void *user, const struct cdp_command *command, struct error *err);
    /* The command is in the log, with its `refusal` if it has one. False, for a further entry that
     * could not be written, keeps the command from the browser. */
    bool (*on_command)(void *user, const struct cdp_command *command, const struct error *refusal);
    /* Whether a command that the method's rule would forward has to go to `answer` instead. */
    bool (*diverts)(void *user, const struct cdp_command *command);
    /* Sees each local or diverted command. True: the handler settles `ticket`, now or later. */
    bool (*answer)(void *user, const struct cdp_command *command, struct cdp_ticket *ticket);
    /* Sees each event, and each reply to `method`, on its way to a client. It may point the
     * message's spans into `scratch`, where they may point already. False drops an event. */
    bool (*filter)(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch);
    /* Whether a client may attach to the target that this TargetInfo describes. */
    bool (*may_attach)(void *user, struct span target_info);
};

struct command_row {
    const struct command_handler *handler;
    void *user;
};

/* The `user` of every cdp_client begins with this. */
struct command_sender {
    int number; /* counts from 1 in the order of connecting */
    char key[SESSION_KEY_SIZE];
    bool is_tools; /* it is vitrine-tools */
};

static inline const struct command_sender *command_sender(const struct cdp_command *command) {
    return cdp_client_user(command->client);
}

static inline bool command_is(const struct cdp_command *command, const char *method) {
    return strcmp(command->message->method, method) == 0;
}
