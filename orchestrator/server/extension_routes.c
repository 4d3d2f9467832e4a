#include "orchestrator/server/route.h"

const struct route extension_routes[] = {{0}};
