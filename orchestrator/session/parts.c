/* Makes and frees the parts of a session; see session.h. */
#include "base/memory.h"
#include "orchestrator/session/approvals.h"
#include "orchestrator/session/authorship.h"
#include "orchestrator/session/capture.h"
#include "orchestrator/session/clients.h"
#include "orchestrator/session/contexts.h"
#include "orchestrator/session/control.h"
#include "orchestrator/session/downloads.h"
#include "orchestrator/session/echoes.h"
#include "orchestrator/session/jar.h"
#include "orchestrator/session/masking.h"
#include "orchestrator/session/network.h"
#include "orchestrator/session/notices.h"
#include "orchestrator/session/observer.h"
#include "orchestrator/session/page_files.h"
#include "orchestrator/session/profile.h"
#include "orchestrator/session/refusals.h"
#include "orchestrator/session/requests.h"
#include "orchestrator/session/resource_loads.h"
#include "orchestrator/session/secret_use.h"
#include "orchestrator/session/session.h"
#include "orchestrator/session/socket_paths.h"
#include "orchestrator/session/storage_tab.h"
#include "orchestrator/session/syncing.h"
#include "orchestrator/session/tabs.h"
#include "orchestrator/session/takeover.h"
#include "orchestrator/session/touch.h"
#include "orchestrator/session/traffic.h"
#include "orchestrator/session/typing.h"
#include "orchestrator/session/upload_judge.h"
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
    session->upload_judge = upload_judge_new(session);
    session->page_files = page_files_new(session);
    session->secret_use = secret_use_new(session);
    session->echoes = echoes_new(session);
    session->resource_loads = resource_loads_new(session);
    session->socket_paths = socket_paths_new(session);
    session->refusals = refusals_new();
    session->observer = observer_new(session);
    session->typing = typing_new(session);
    session->masking = masking_new(session);
    session->authorship = authorship_new();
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
    session->touch = touch_new(session);
    session->notices = notices_new(session);
    session->secrets.used = json_object();
    session->secrets.basic = json_object();
    crypto_random_hex(session->world, 32);
    session->control = control_new(session);
    return session;
}

void session_free(struct session *session) {
    control_free(session->control);
    touch_free(session->touch);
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
    typing_free(session->typing);
    masking_free(session->masking);
    authorship_free(session->authorship);
    json_decref(session->masked_parameters);
    uploads_free(session->uploads);
    upload_judge_free(session->upload_judge);
    page_files_free(session->page_files);
    secret_use_free(session->secret_use);
    echoes_free(session->echoes);
    resource_loads_free(session->resource_loads);
    socket_paths_free(session->socket_paths);
    refusals_free(session->refusals);
    timer_free(session->closing);
    json_decref(session->secrets.used);
    json_decref(session->secrets.basic);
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
