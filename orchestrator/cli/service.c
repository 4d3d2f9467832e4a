#include "orchestrator/cli/service.h"

#include "base/memory.h"
#include "base/os/process.h"
#include "orchestrator/data/data_folder.h"
#include "orchestrator/data/settings.h"

#define SERVICE_SETTINGS "/etc/vitrine/config.json"

/* A build in a checkout, with its tests, keeps away from the machine's service. */
static bool is_installed(void) {
    struct path server;
    struct error err;
    return process_find_helper("vitrine-server", &server, &err) &&
           strstr(server.text, "/libexec/vitrine/vitrine-server");
}

static bool can_read(const char *folder, const char *name) {
    AUTO_FREE char *path = memory_format("%s/%s", folder, name);
    return access(path, R_OK) == 0;
}

void service_choose_data_folder(void) {
    if (span_of(getenv("VITRINE_DATA")).len || span_of(getenv("VITRINE_URL")).len ||
        !is_installed())
        return;
    AUTO_FREE char *own = settings_data_folder();
    if (own && can_read(own, DATA_SERVER_URL))
        return;
    struct error err;
    AUTO_SETTINGS struct settings *settings = settings_load(SERVICE_SETTINGS, NULL, &err);
    if (settings && can_read(settings->data, DATA_ADMIN_KEY))
        setenv("VITRINE_DATA", settings->data, 1);
}
