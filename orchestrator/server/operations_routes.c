#include "orchestrator/server/route.h"

const struct route operations_routes[] = {{0}};
