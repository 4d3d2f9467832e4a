#include "orchestrator/cli/command.h"

const struct command *const command_tables[] = {
    serve_commands,    doctor_commands,
    run_commands,      session_commands,
    operator_commands, identity_commands,
    profile_commands,  key_commands,
    evidence_commands, custody_commands,
    backup_commands,   rebuild_commands,
    fleet_commands,    NULL,
};
