#include "orchestrator/server/route.h"

const struct route discovery_routes[] = {{0}};
