#include "orchestrator/server/server.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "base/url.h"
#include "base/version.h"
#include "identity/net/host.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/data/disk.h"
#include "orchestrator/fleet/config/config_sync.h"
#include "orchestrator/fleet/nodes/forwarding.h"
#include "orchestrator/fleet/nodes/peers.h"
#include "orchestrator/http/http.h"
#include "orchestrator/http/websocket.h"
#include "orchestrator/sandbox/probe.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/api/routes.h"
#include "orchestrator/server/evidence/retention.h"
#include "orchestrator/server/sessions/pool.h"
#include "orchestrator/server/sessions/recovery.h"
#include "orchestrator/server/sessions/sessions.h"
#include "orchestrator/server/sessions/vetting.h"

#include "base/clock.h"
#include "orchestrator/data/catalog_migration.h"
#include "orchestrator/server/events/metrics.h"
#include "orchestrator/server/events/webhooks.h"
#include "orchestrator/server/evidence/late_timestamps.h"
#include "orchestrator/server/sessions/cgroups.h"
#include "orchestrator/server/sessions/launching.h"
#include "orchestrator/server/sessions/queue.h"
#include <sys/resource.h>

#define MAX_DESCRIPTORS 65536
#define DRAIN_LOOK_MS 50
#define FAREWELL_MS 100 /* for the last replies and close frames to leave */

static int listen_on(struct server *server, struct error *err) {
    const char *listen_text = json_text_at(server->settings, "listen");
    struct url url = url_split(span_of(listen_text));
    struct host host;
    struct sockaddr_storage address;
    if (!host_parse(url.host, &host, err))
        return -1;
    socklen_t len = address_to_socket(&host.address, url_port(&url), &address);
    AUTO_FD int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, len) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &len) < 0) {
        error_set(err, ERR_UNAVAILABLE,
                  "cannot listen on %s: %m; stop what uses it, or choose another with --listen",
                  listen_text);
        return -1;
    }
    server->port = ntohs(((struct sockaddr_in *)&address)->sin_port); /* IPv6 has it there too */
    if (text_equals(host.name, "0.0.0.0") || text_equals(host.name, "::"))
        TEXT_SET(host.name, text_equals(host.name, "::") ? "::1" : "127.0.0.1");
    TEXT_SET(server->authority, host_format(&host, server->port).text);
    return take_fd(&fd);
}

static void greet(struct server *server, const char *browser, bool show_url) {
    const char *data = json_text_at(server->settings, "data");
    printf("Vitrine " VITRINE_VERSION " is listening on http://%s\n"
           "  console    http://%s/ (sign in with a key)\n"
           "  browser    %s, sandboxed\n  data       %s\n  admin key  %s/" DATA_ADMIN_KEY "\n\n",
           server->authority, server->authority, browser, data, data);
    struct key_text key = show_url ? keys_make_temporary(server) : (struct key_text){"KEY"};
    printf(show_url ? "Connect URL (its key opens the default identity, until the server stops):\n"
                    : "Connect URL (for KEY, put an API key such as the admin key):\n");
    printf("  ws://%s/connect?apiKey=%s\n\n"
           "With Playwright (npm install playwright-core), save as agent.mjs and run it:\n"
           "  import { chromium } from 'playwright-core';\n"
           "  const browser = await chromium.connectOverCDP('ws://%s/connect?apiKey=%s');\n"
           "  const page = browser.contexts()[0].pages()[0];\n"
           "  await page.goto('https://example.com');\n"
           "  console.log(await page.title());\n"
           "  await browser.close();\n\n",
           server->authority, key.text, server->authority, key.text);
    fflush(stdout);
}

static void stop_loop(void *user) {
    uv_stop(((struct server *)user)->loop);
}

static void left(void *user, bool whole) {
    struct server *server = user;
    server->left_uploads = !whole;
    unlinkat(server->data.fd, DATA_SERVER_URL, 0);
    timer_start(timer_new(server->loop, stop_loop, server), FAREWELL_MS);
}

static void drained(void *user) {
    struct server *server = user;
    if (server->fleet)
        fleet_leave(server->fleet, left, server);
    else
        left(server, true);
}

/* An agent whose socket passes through this node would lose its session with it. */
static void end_sessions_when_due(void *user) {
    struct server *server = user;
    size_t passing = server->fleet ? forwarding_count_awaited(server->fleet->forwarding) : 0;
    if ((passing || sessions_count(server->sessions, NULL, NULL)) &&
        clock_steady_ms() < server->drain_until_steady_ms) {
        timer_start(server->drain, DRAIN_LOOK_MS);
        return;
    }
    timer_free(server->drain);
    server->drain = NULL;
    sessions_drain(server->sessions, drained, server);
}

/* Only a first SIGTERM is patient. SIGUSR2 has no handler: it ends the server and leaves its
 * sessions running, for a restart. */
static void on_signal(uv_signal_t *handle, int number) {
    struct server *server = handle->data;
    int64_t seconds = number == SIGTERM && !server->stopping
                          ? json_int_or(server->settings, "drainSeconds", 0)
                          : 0;
    if (!server->drain)
        return;
    log_info("%s: taking no new sessions; those that run are ended and sealed within %lld s",
             strsignal(number), (long long)seconds);
    server->stopping = true;
    server->drain_until_steady_ms = clock_steady_ms() + 1000 * seconds;
    if (server->fleet)
        peers_note_draining(server->fleet->peers);
    pool_stop(server->pool);
    end_sessions_when_due(server);
}

static bool open_state(struct server *server, struct error *err) {
    const char *data = json_text_at(server->settings, "data");
    if (!data_folder_open(&server->data, data, json_text_at(server->settings, "fleet.secrets"),
                          err) ||
        !fleet_open(server, err))
        return false;
    server->catalog =
        catalog_open(server->loop, data, CATALOG_FILE, !data_folder_was_used(&server->data), err);
    return server->catalog && audit_open(server, err) && catalog_migration_catalog(server, err) &&
           (server->fleet ? config_sync_open(server->fleet, err)
                          : keys_load(server, err) && identities_load(server, err));
}

static bool start(struct server *server, bool show_url, struct error *err) {
    if (!open_state(server, err) || !cgroups_start(server, err))
        return false;
    json_auto_t *policy = identities_policy(server, "default");
    AUTO_FREE char *browser =
        probe_engine(server->settings, json_text_or(policy, "browser.engine", "shell"), err);
    AUTO_FD int fd = browser ? listen_on(server, err) : -1;
    if (fd < 0)
        return false;
    AUTO_FREE char *url = memory_format("http://%s\n", server->authority);
    server->websockets = websockets_new(server->loop, false, err);
    server->profile_work = serial_new(server->loop);
    server->metrics = metrics_new();
    server->queue = queue_new(server);
    server->drain = timer_new(server->loop, end_sessions_when_due, server);
    webhooks_start(server);
    server->launching = launching_new(server);
    server->pool = pool_new(server);
    server->vetting = vetting_new(server);
    server->sessions = sessions_new(server);
    disk_start(server);
    if (!server->websockets || !fleet_start(server->fleet, err) || !recovery_start(server, err) ||
        !file_replace(server->data.fd, DATA_SERVER_URL, span_of(url), 0600, err))
        return false;
    server->http = http_new(server->loop, take_fd(&fd), routes_events(), server);
    cgroups_clear_leftovers(server);
    pool_refill(server->pool);
    custody_start(server);
    late_timestamps_start(server);
    greet(server, browser, show_url);
    return true;
}

bool server_run(json_t *settings, bool show_url, struct error *err) {
    /* Static, since handles and threads that point into it are left for the exit to end. */
    static struct server server;
    static uv_signal_t signals[3];
    static const int numbers[COUNT(signals)] = {SIGTERM, SIGINT, SIGHUP};
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max < MAX_DESCRIPTORS ? limit.rlim_max : MAX_DESCRIPTORS;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    server =
        (struct server){.loop = uv_default_loop(), .settings = settings, .sign_ins = json_object()};
    for (size_t i = 0; i < COUNT(signals); i++) {
        struct sigaction inherited;
        uv_signal_init(server.loop, &signals[i]);
        signals[i].data = &server;
        sigaction(numbers[i], NULL, &inherited);
        if (numbers[i] != SIGHUP || inherited.sa_handler != SIG_IGN) /* as under nohup */
            uv_signal_start(&signals[i], on_signal, numbers[i]);
    }
    if (!start(&server, show_url, err))
        return false;
    uv_run(server.loop, UV_RUN_DEFAULT);
    audit_finish(&server);
    return !server.left_uploads ||
           error_set(err, ERR_UNAVAILABLE, "stopped before everything was in the bucket");
}
