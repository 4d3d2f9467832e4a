#include "orchestrator/server/server.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/loop.h"
#include "base/text.h"
#include "base/url.h"
#include "base/version.h"
#include "identity/net/host.h"
#include "orchestrator/fleet/fleet.h"
#include "orchestrator/sandbox/probe.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/evidence/late_timestamps.h"
#include "orchestrator/server/hosts/cgroups.h"
#include "orchestrator/server/routes.h"
#include "orchestrator/server/sessions/drain.h"
#include "orchestrator/store/local/local_storage.h"
#include "orchestrator/tls/tls_port.h"

#include <sys/resource.h>

#define MAX_DESCRIPTORS 65536
#define FAREWELL_MS 100 /* for the last replies and close frames to leave */

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct server {
    struct data_folder data;
    struct services services;
    struct tls_port tls;
    struct drain *drain;
    uv_signal_t signals[COUNT(stop_signals)];
    struct error failure; /* of leaving; its kind is 0 if there was none */
};

static int listen_on(const char *listen_text, struct server_address *bound, struct error *err) {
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
    bound->port = ntohs(((struct sockaddr_in *)&address)->sin_port); /* IPv6 has it there too */
    if (text_equals(host.name, "0.0.0.0") || text_equals(host.name, "::"))
        TEXT_SET(host.name, text_equals(host.name, "::") ? "::1" : "127.0.0.1");
    TEXT_SET(bound->authority, host_format(&host, bound->port).text);
    return take_fd(&fd);
}

/* With a certificate, clients have to use a name that it covers. */
static char *greeting_authority(const struct server *server) {
    const struct server_address *address = &server->services.address;
    const char *host = server->tls.own ? certificate_watch_current(server->tls.own)->host : "";
    return *host ? memory_format("%s:%d", host, address->port) : memory_text(address->authority);
}

static void greet(const struct server *server, const char *browser, bool show_url) {
    const struct services *all = &server->services;
    const char *data = all->settings->data, *s = server->tls.own ? "s" : "";
    AUTO_FREE char *authority = greeting_authority(server);
    printf("Vitrine " VITRINE_VERSION " is listening on http%s://%s\n"
           "  console    http%s://%s/ (sign in with a key)\n",
           s, authority, s, authority);
    if (server->tls.own)
        printf("  TLS        on %s; the certificate ends at %s\n", all->settings->listen,
               certificate_watch_current(server->tls.own)->end_date);
    printf("  browser    %s, sandboxed\n  data       %s\n  admin key  %s/" DATA_ADMIN_KEY "\n\n",
           browser, data, data);
    struct key_text key = show_url ? keys_make_temporary(all->keys) : (struct key_text){"KEY"};
    printf(show_url ? "Connect URL (its key opens the default identity, until the server stops):\n"
                    : "Connect URL (for KEY, put an API key such as the admin key):\n");
    printf("  ws%s://%s/connect?apiKey=%s\n\n"
           "With Playwright (npm install playwright-core@1.61), save as agent.mjs and run it:\n"
           "  import { chromium } from 'playwright-core';\n"
           "  const browser = await chromium.connectOverCDP('ws%s://%s/connect?apiKey=%s');\n"
           "  const page = browser.contexts()[0].pages()[0];\n"
           "  await page.goto('https://example.com');\n"
           "  console.log(await page.title());\n"
           "  await browser.close();\n\n",
           s, authority, key.text, s, authority, key.text);
    fflush(stdout);
}

static void stop_loop(void *loop) {
    uv_stop(loop);
}

static void on_left(void *user, const struct error *failure) {
    struct server *server = user;
    uv_loop_t *loop = server->services.loop;
    if (failure)
        server->failure = *failure;
    unlinkat(server->data.fd, DATA_SERVER_URL, 0);
    timer_start(timer_new(loop, stop_loop, loop), FAREWELL_MS);
}

static void on_drained(void *user) {
    struct cluster *cluster = ((struct server *)user)->services.storage->cluster;
    cluster->ops->leave(cluster, on_left, user);
}

/* Only SIGTERM gives the sessions time to end. SIGUSR2 has no handler: it ends the server and
 * leaves its sessions running, for a restart. */
static void on_signal(uv_signal_t *handle, int number) {
    const struct server *server = handle->data;
    int64_t seconds = number == SIGTERM ? server->services.settings->drain_seconds : 0;
    late_timestamps_stop(server->services.late_timestamps);
    drain_begin(server->drain, strsignal(number), seconds);
}

static void watch_signals(struct server *server) {
    for (size_t i = 0; i < COUNT(stop_signals); i++) {
        struct sigaction inherited;
        uv_signal_init(server->services.loop, &server->signals[i]);
        server->signals[i].data = server;
        sigaction(stop_signals[i], NULL, &inherited);
        if (stop_signals[i] != SIGHUP || inherited.sa_handler != SIG_IGN) /* as under nohup */
            uv_signal_start(&server->signals[i], on_signal, stop_signals[i]);
    }
}

static void raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return;
    limit.rlim_cur = limit.rlim_max < MAX_DESCRIPTORS ? limit.rlim_max : MAX_DESCRIPTORS;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static bool load_certificate(struct server *server, struct error *err) {
    const struct settings *settings = server->services.settings;
    if (!settings->tls_certificate)
        return true;
    server->tls.own = certificate_watch_new(server->services.loop, settings->tls_certificate,
                                            settings->tls_key, err);
    return server->tls.own != NULL;
}

/* This is the one place that asks whether there is a fleet. */
static bool open_storage(struct server *server, struct error *err) {
    struct services *all = &server->services;
    const struct settings *settings = all->settings;
    if (!data_folder_open(all->data, settings->data, settings->fleet.secrets, err))
        return false;
    all->disk = disk_new(all->loop, all->data, settings->reserve_mb);
    if (!settings->fleet.bucket)
        all->storage = local_storage_open(all->loop, settings, all->data, err);
    else if ((server->tls.fleet = fleet_certificate_new(&all->data->mac_key, err)))
        all->storage = fleet_open(all->loop, settings, all->data, all->disk, err);
    return all->storage != NULL;
}

static bool start(struct server *server, const char *config_path, bool show_url,
                  struct error *err) {
    struct services *all = &server->services;
    if (!load_certificate(server, err) || !open_storage(server, err))
        return false;
    if (!data_folder_link(all->data, DATA_CONFIG_LINK, config_path, err) ||
        !data_folder_link(all->data, DATA_TLS_KEY_LINK, all->settings->tls_key, err))
        return false;
    all->cgroups = cgroups_new(all->loop, all->data, all->settings->cgroup, err);
    if (!all->cgroups)
        return false;
    services_build_access(all);

    /* A browser that cannot start in the sandbox stops the server before it takes a request. */
    const struct policy *policy = identities_find(all->identities, "default")->policy;
    AUTO_FREE char *browser = probe_engine(&all->settings->sandbox, policy->browser.engine, err);
    if (!browser)
        return false;
    AUTO_FD int fd = listen_on(all->settings->listen, &all->address, err);
    if (fd < 0)
        return false;
    struct websockets *websockets = websockets_new(all->loop, false, err);
    if (!websockets)
        return false;

    services_build_rest(all);
    server->drain = drain_new(all->loop, all->registry, all->capacity, all->queue, all->pool,
                              all->storage->cluster, on_drained, server);
    AUTO_FREE char *url = memory_format("http://%s\n", all->address.authority);
    if (!services_start(all, err) ||
        !file_replace(all->data->fd, DATA_SERVER_URL, span_of(url), 0600, err))
        return false;
    router_listen(routes_build(all, websockets), all->loop, take_fd(&fd), &server->tls);
    greet(server, browser, show_url);
    return true;
}

bool server_run(const struct settings *settings, const char *config_path, bool show_url,
                struct error *err) {
    /* It is static, because handles and threads that point into it are left for the exit to end. */
    static struct server server;
    server.services = (struct services){.loop = uv_default_loop(),
                                        .settings = settings,
                                        .data = &server.data,
                                        .address.public_url = settings->public_url};
    raise_descriptor_limit();
    watch_signals(&server);
    if (!start(&server, config_path, show_url, err))
        return false;
    uv_run(server.services.loop, UV_RUN_DEFAULT);
    audit_log_close(server.services.storage->audit);
    *err = server.failure;
    return !server.failure.kind;
}
