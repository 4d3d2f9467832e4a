#include "orchestrator/server/api/browserbase/browserbase_gaps.h"

#include "base/memory.h"
#include "base/text.h"

#define VIDEO "GET /v1/sessions/ID/video gives the session as MP4"
#define OWN_CODE "run your code yourself, and connect it to a session"
#define BROWSE "open the page in a session"

static const struct {
    bool of_session;
    const char *name, *remedy;
} gaps[] = {
    {true, "recording", VIDEO},
    {true, "replays", VIDEO},
    {false, "agents", OWN_CODE},
    {false, "functions", OWN_CODE},
    {false, "fetch", BROWSE},
    {false, "search", BROWSE},
    {false, "certificates", "set browser.caCertificates in the identity's policy"},
    {false, "extensions", "an admin installs them for an identity; see docs/extensions.md"},
    {false, "navigation-policies", "set egress and requests in the identity's policy"},
    {false, "secrets", "an admin stores them for an identity with `vitrine secret set`"},
    {false, "webhooks", "list them under \"webhooks\" in the server's settings"},
};

void browserbase_explain_gap(const char *path, struct error *err) {
    if (!text_starts(path, "/v1/"))
        return;
    struct span rest = span_of(path + strlen("/v1/")), name = span_cut(&rest, '/');
    bool of_session = span_equals(name, "sessions");
    for (int i = 0; of_session && rest.data && i < 2; i++)
        name = span_cut(&rest, '/');
    for (size_t i = 0; i < COUNT(gaps); i++)
        if (gaps[i].of_session == of_session && span_equals(name, gaps[i].name))
            error_set(err, ERR_NOT_FOUND, "Vitrine lacks Browserbase's %s API; %s", gaps[i].name,
                      gaps[i].remedy);
}
