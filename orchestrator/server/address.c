#include "orchestrator/server/address.h"

#include "base/memory.h"

char *address_public(const struct server *server) {
    const char *chosen = json_text_at(server->settings, "publicUrl");
    return chosen ? memory_text(chosen) : memory_format("http://%s", server->authority);
}
