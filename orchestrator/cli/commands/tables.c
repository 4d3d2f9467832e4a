#include "orchestrator/cli/commands/tables.h"

/* Each file of this folder defines one of these, and no other file uses them. */
extern const struct command serve_commands[], doctor_commands[], run_commands[], session_commands[],
    operator_commands[], identity_commands[], monitor_commands[], profile_commands[],
    key_commands[], evidence_commands[], retention_commands[], backup_commands[],
    rebuild_commands[], fleet_commands[], archive_commands[], mcp_commands[], capture_commands[];

const struct command *const command_tables[] = {
    serve_commands,    doctor_commands,    run_commands,
    mcp_commands,      capture_commands,   session_commands,
    archive_commands,  operator_commands,  identity_commands,
    monitor_commands,  profile_commands,   key_commands,
    evidence_commands, retention_commands, backup_commands,
    rebuild_commands,  fleet_commands,     NULL,
};
