/* Makes and frees the parts of a session; see session.h. */
#include "base/memory.h"
#include "orchestrator/session/approvals.h"
#include "orchestrator/session/capture.h"
#include "orchestrator/session/clients.h"
#include "orchestrator/session/contexts.h"
#include "orchestrator/session/control.h"
#include "orchestrator/session/downloads.h"
#include "orchestrator/session/jar.h"
#include "orchestrator/session/network.h"
#include "orchestrator/session/notices.h"
#include "orchestrator/session/observer.h"
#include "orchestrator/session/profile.h"
#include "orchestrator/session/requests.h"
#include "orchestrator/session/session.h"
#include "orchestrator/session/storage_tab.h"
#include "orchestrator/session/syncing.h"
#include "orchestrator/session/tabs.h"
#include "orchestrator/session/takeover.h"
#include "orchestrator/session/traffic.h"
#include "orchestrator/session/uploads.h"
#include "orchestrator/session/usage.h"
#include "orchestrator/session/viewers.h"
#include "orchestrator/session/watchdog.h"

struct session *session_new(uv_loop_t *loop) {
    struct session *session = memory_new(sizeof *session);
    *session = (struct session){.loop = loop, .log_fd = -1, .files = json_array()};
    session_make_timers(session);
    session->clients = clients_new(session);
    session->tabs = tabs_new(session);
    session->capture = capture_new(session);
    session->network = network_new(session);
    session->requests = requests_new(session);
    session->downloads = downloads_new(session);
    session->uploads = uploads_new(session);
    session->observer = observer_new(session);
    session->traffic = traffic_new(session);
    session->masked_parameters = json_array();
    session->jar = jar_new(session);
    session->profile = profile_new(session);
    session->contexts = contexts_new(session);
    session->storage_tab = storage_tab_new(session);
    session->usage = usage_new(session);
    session->watchdog = watchdog_new(session);
    session->syncing = syncing_new(session);
    session->viewers = viewers_new(session);
    session->takeover = takeover_new(session);
    session->approvals = approvals_new(session);
    session->notices = notices_new(session);
    session->secrets.used = json_object();
    crypto_random_hex(session->world, 32);
    session->control = control_new(session);
    return session;
}

void session_free(struct session *session) {
    control_free(session->control);
    notices_free(session->notices);
    approvals_free(session->approvals);
    takeover_free(session->takeover);
    usage_free(session->usage);
    watchdog_free(session->watchdog);
    syncing_free(session->syncing);
    viewers_free(session->viewers);
    storage_tab_free(session->storage_tab);
    contexts_free(session->contexts);
    profile_free(session->profile);
    jar_free(session->jar);
    traffic_free(session->traffic);
    observer_free(session->observer);
    json_decref(session->masked_parameters);
    uploads_free(session->uploads);
    timer_free(session->closing);
    json_decref(session->secrets.used);
    downloads_free(session->downloads);
    requests_free(session->requests);
    network_free(session->network);
    capture_free(session->capture);
    tabs_free(session->tabs);
    clients_free(session->clients);
    cdp_pipe_free(session->pipe);
    cdp_relay_free(session->relay);
    sandbox_free(session->sandbox);
    timer_free(session->deadline);
    json_decref(session->plan);
    json_decref(session->terms);
    json_decref(session->files);
    json_decref(session->ending);
    free(session);
}
