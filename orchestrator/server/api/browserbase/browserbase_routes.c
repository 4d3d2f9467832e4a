#include "orchestrator/server/api/browserbase/api_contexts.h"
#include "orchestrator/server/api/browserbase/api_debug.h"
#include "orchestrator/server/api/browserbase/projects.h"
#include "orchestrator/server/api/rest/api_records.h"
#include "orchestrator/server/api/route.h"

const struct route browserbase_routes[] = {
    {"GET", "/v1/sessions/*/debug", EVERYONE, api_debug, NULL},
    {"GET", "/v1/sessions/*/logs", EVERYONE, api_logs, NULL},
    {"GET", "/v1/sessions/*/downloads", EVERYONE, api_downloads, NULL},
    {"POST", "/v1/contexts", DRIVERS, api_context_create, NULL},
    {"GET", "/v1/contexts/*", EVERYONE, api_context_get, NULL},
    {"PUT", "/v1/contexts/*", DRIVERS, api_context_update, NULL},
    {"DELETE", "/v1/contexts/*", DRIVERS, api_context_delete, NULL},
    {"GET", "/v1/projects", EVERYONE, api_projects_list, NULL},
    {"GET", "/v1/projects/*", EVERYONE, api_project_get, NULL},
    {"GET", "/v1/projects/*/usage", EVERYONE, api_project_usage, NULL},
    {0},
};
