#include "orchestrator/server/route.h"

const struct route browserbase_routes[] = {{0}};
