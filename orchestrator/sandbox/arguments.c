#include "orchestrator/sandbox/arguments.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/gate/gate.h"
#include "orchestrator/sandbox/layout.h"

#include <sys/utsname.h>

#define FULL_ENGINE_TOOLBAR_PIXELS 87
#define LANE(address) "socks5://" address ":" SANDBOX_GATE_PORT_TEXT
#define POLICIES "/etc/chromium/policies" /* Google's builds look in folders of their own */
#define GIB ((size_t)1 << 30)

static void add_list(json_t *arguments, const char *const *list) {
    for (; *list; list++)
        json_array_append_new(arguments, json_string(*list));
}

#define ADD(arguments, ...) add_list(arguments, (const char *const[]){__VA_ARGS__, NULL})
#define ADD_FORMAT(arguments, ...) json_array_append_new(arguments, json_sprintf(__VA_ARGS__))

static void add_scratch(json_t *arguments, const char *path, size_t size) {
    ADD(arguments, "--perms", "0700", "--size");
    ADD_FORMAT(arguments, "%zu", size);
    ADD(arguments, "--tmpfs", path);
}

static void add_copy(json_t *arguments, enum sandbox_fd fd, const char *path) {
    ADD(arguments, "--perms", "0555", "--ro-bind-data");
    ADD_FORMAT(arguments, "%d", fd);
    ADD(arguments, path);
}

/* Chromium formats numbers and dates only for a locale whose translation it finds, and Debian ships
 * those apart. Its English one can stand in, since a headless browser shows hardly any text. */
static void add_translation(json_t *arguments, const char *browser_folder, const char *locale) {
    AUTO_FREE char *folder = memory_format("%s/locales", browser_folder);
    AUTO_FREE char *english = memory_format("%s/en-US.pak", folder);
    AUTO_FREE char *language = memory_format("%.*s", (int)strcspn(locale, "-"), locale);
    const char *const names[] = {"en-US", language, locale};
    if (access(english, R_OK) < 0)
        return;
    ADD(arguments, "--tmpfs", folder);
    for (size_t i = 0; i < COUNT(names); i++) {
        AUTO_FREE char *path = memory_format("%s/%s.pak", folder, names[i]);
        ADD(arguments, "--ro-bind", access(path, R_OK) == 0 ? path : english, path);
    }
    ADD(arguments, "--remount-ro", folder);
}

struct binding {
    json_t *arguments;
    const char *from, *to;
};

static bool bind_entry(void *user, const struct file_entry *entry, struct error *err) {
    (void)err;
    const struct binding *binding = user;
    ADD(binding->arguments, "--ro-bind");
    ADD_FORMAT(binding->arguments, "%s/%s", binding->from, entry->name);
    ADD_FORMAT(binding->arguments, "%s/%s", binding->to, entry->name);
    return true;
}

/* Chromium has to write an index of rule sets beside the manifest. Such an extension gets a scratch
 * folder, in which each of its own files and folders is read-only and cannot be replaced. */
static void add_extension(json_t *arguments, const struct launch_extension *extension,
                          const char *folder) {
    AUTO_FREE char *from = memory_format("%s/%s", folder, extension->name);
    AUTO_FREE char *to = memory_format(SANDBOX_EXTENSIONS "/%s", extension->name);
    if (!extension->has_rule_sets) {
        ADD(arguments, "--ro-bind", from, to);
        return;
    }
    struct error err; /* the browser then finds no manifest, and says so */
    AUTO_FD int fd = open(from, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    add_scratch(arguments, to, 256 * MIB);
    file_walk(fd, 1, bind_entry, &(struct binding){arguments, from, to}, &err);
}

/* Shared libraries, fonts and time zones: no programs, and nothing that describes the machine. */
static void add_root(json_t *arguments, const struct launch_plan *plan) {
    static const char *const shared[] = {
        "/usr/lib64",
        "/usr/lib/ld-linux-aarch64.so.1",
        "/etc/ld.so.cache",
        "/etc/fonts",
        "/var/cache/fontconfig",
        "/usr/share/fonts",
        "/usr/share/fontconfig",
        "/usr/share/zoneinfo",
        "/usr/share/mime",
        "/usr/lib/locale/C.utf8",
    };
    struct utsname system;
    uname(&system);
    AUTO_FREE char *multiarch = memory_format("/usr/lib/%s-linux-gnu", system.machine);
    const char *libraries = access(multiarch, F_OK) == 0 ? multiarch : "/usr/lib";
    ADD(arguments, "--ro-bind", libraries, libraries, "--symlink", "usr/lib", "/lib", "--symlink",
        "usr/lib64", "/lib64", "--proc", "/proc", "--dev", "/dev");
    for (size_t i = 0; i < COUNT(shared); i++)
        ADD(arguments, "--ro-bind-try", shared[i], shared[i]);
    add_scratch(arguments, SANDBOX_PROFILE, GIB);
    add_scratch(arguments, SANDBOX_DOWNLOADS, 2 * GIB);
    add_scratch(arguments, SANDBOX_TMP, GIB);
    add_scratch(arguments, SANDBOX_SHARED, GIB);
    AUTO_FREE char *browser_folder = memory_text(plan->chromium);
    *strrchr(browser_folder, '/') = '\0';
    ADD(arguments, "--ro-bind", browser_folder, browser_folder);
    if (plan->settings.locale[0])
        add_translation(arguments, browser_folder, plan->settings.locale);
    if (plan->certutil[0])
        ADD(arguments, "--ro-bind", plan->certutil, SANDBOX_CERTUTIL);
    if (plan->settings.client_certificates) {
        ADD(arguments, "--ro-bind");
        ADD_FORMAT(arguments, "%.*s/pk12util", (int)(strrchr(plan->certutil, '/') - plan->certutil),
                   plan->certutil);
        ADD(arguments, SANDBOX_PK12UTIL);
    }
    /* Copied from descriptors, so it does not matter who may enter the folder that they are in. */
    add_copy(arguments, SANDBOX_FD_INIT, SANDBOX_INIT);
    add_copy(arguments, SANDBOX_FD_POLICIES, POLICIES "/managed/vitrine.json");
    ADD(arguments, "--symlink", "../../.." POLICIES, "/etc/opt/chrome/policies", "--symlink",
        "../../.." POLICIES, "/etc/opt/chrome_for_testing/policies");
    ADD(arguments, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", SANDBOX_TMP);
}

static void add_browser(json_t *arguments, const struct launch_plan *plan) {
    bool full = plan->settings.engine == ENGINE_FULL;
    int width = plan->settings.viewport.width, height = plan->settings.viewport.height;
    int window_height = height + (full ? FULL_ENGINE_TOOLBAR_PIXELS : 0);
    ADD(arguments, plan->chromium, "--headless", "--remote-debugging-pipe",
        "--user-data-dir=" SANDBOX_PROFILE, "--disk-cache-size=67108864", "--disable-gpu",
        "--hide-scrollbars", "--mute-audio", "--force-color-profile=srgb", "--password-store=basic",
        "--enable-aggressive-domstorage-flushing");
    if (plan->settings.locale[0]) {
        ADD_FORMAT(arguments, "--lang=%s", plan->settings.locale);
        ADD_FORMAT(arguments, "--accept-lang=%s", plan->settings.locale);
    }
    if (plan->settings.user_agent[0])
        ADD_FORMAT(arguments, "--user-agent=%s", plan->settings.user_agent);
    ADD_FORMAT(arguments, "--window-size=%d,%d", width, window_height);
    ADD_FORMAT(arguments, "--screen-info={%dx%d}", width, window_height);
    /* Chromium finds no mouse here, and sites would take the browser for a phone's. */
    ADD(arguments, "--blink-settings=primaryHoverType=2,availableHoverTypes=2,"
                   "primaryPointerType=4,availablePointerTypes=4");
    /* The namespace is what confines. These only make Chromium use the one way that is open. */
    ADD(arguments,
        "--proxy-server=https=" LANE(GATE_FOR_HTTPS) ";http=" LANE(GATE_FOR_HTTP) ";socks=" LANE(
            GATE_FOR_WEBSOCKETS),
        "--proxy-bypass-list=<-loopback>", "--disable-quic",
        "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
        "--webrtc-ip-handling-policy=disable_non_proxied_udp",
        "--allow-loopback-in-peer-connection"); /* else WebRTC waits for a network for ever */
    if (!plan->settings.webgl)
        ADD(arguments, "--disable-software-rasterizer");
    /* Each process costs about 10 MB. This zygote and the network service have no sandbox of their
     * own on Linux, so nothing is lost with them, nor with the spare renderer below. */
    ADD(arguments, "--no-unsandboxed-zygote");
    /* Requests from speculation rules pass no interceptor. With no room for one, none starts. The
     * feature for debuggers is for arguments_browser_policies. */
    ADD(arguments,
        "--enable-features=NetworkServiceInProcess2,ExtensionDebuggerStrictPolicyRestrictions,"
        "PrefetchSchedulerTesting:"
        "kPrefetchSchedulerTestingActiveSetSizeLimitForBase/0/"
        "kPrefetchSchedulerTestingActiveSetSizeLimitForBurst/0");
    /* Agents work in tabs that nobody looks at, and open popups from scripts. */
    ADD(arguments, "--site-per-process", "--disable-background-timer-throttling",
        "--disable-backgrounding-occluded-windows", "--disable-renderer-backgrounding",
        "--disable-ipc-flooding-protection", "--disable-hang-monitor", "--disable-popup-blocking",
        "--disable-prompt-on-repost", "--disable-back-forward-cache", "--allow-pre-commit-input");
    ADD(arguments, plan->settings.extension_count ? "--enable-unsafe-extension-debugging"
                                                  : "--disable-extensions");
    /* Without these, the browser calls its vendor. */
    ADD(arguments, "--no-first-run", "--no-default-browser-check", "--no-pings",
        "--disable-background-networking", "--disable-component-update", "--disable-sync",
        "--component-updater=url-source=about:blank", "--disable-default-apps",
        "--disable-breakpad", "--disable-crash-reporter", "--disable-domain-reliability",
        "--disable-field-trial-config", "--disable-client-side-phishing-detection",
        "--disable-search-engine-choice-screen",
        "--disable-component-extensions-with-background-pages", "--metrics-recording-only",
        "--disable-features=Translate,MediaRouter,DialMediaRouteProvider,OptimizationHints,"
        "AutofillServerCommunication,NetworkTimeServiceQuerying,HttpsUpgrades,LensOverlay,"
        "PaintHolding,Prerender2,GlobalMediaControls,AimServerEligibilityEnabled,"
        "WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreconnectToSearch,SpareRendererForSitePerProcess",
        "about:blank");
}

json_t *arguments_for(const struct launch_plan *plan, const char *extensions) {
    json_t *arguments = json_array();
    /* Each by name: --unshare-all would go on without a user or cgroup namespace. */
    ADD(arguments, plan->bubblewrap, "--unshare-user", "--unshare-pid", "--unshare-net",
        "--unshare-ipc", "--unshare-uts", "--unshare-cgroup", "--hostname", "sandbox", "--cap-drop",
        "ALL", "--new-session", "--die-with-parent", "--clearenv", "--setenv", "HOME", SANDBOX_HOME,
        "--setenv", "TZ", plan->settings.timezone, "--seccomp");
    ADD_FORMAT(arguments, "%d", SANDBOX_FD_FILTER);
    AUTO_FREE char *locale =
        memory_text(plan->settings.locale[0] ? plan->settings.locale : "en-US");
    for (char *dash = locale; (dash = strchr(dash, '-'));)
        *dash = '_';
    /* Without a UTF-8 locale, Chromium drops file names that are not ASCII. */
    ADD(arguments, "--setenv", "LANGUAGE", locale, "--setenv", "LC_ALL", "C.UTF-8");
    if (plan->merge_memory)
        ADD(arguments, "--setenv", SANDBOX_MERGE_MEMORY, "1");
    for (size_t i = 0; i < plan->settings.extension_count; i++)
        add_extension(arguments, &plan->settings.extensions[i], extensions);
    add_root(arguments, plan);
    ADD(arguments, SANDBOX_INIT);
    add_browser(arguments, plan);
    return arguments;
}

/* Each is JSON in a string, and Chromium writes *.example.com as [*.]example.com. */
static void add_selections(json_t *selections, const json_t *certificate) {
    size_t index;
    json_t *origin;
    json_array_foreach (json_at(certificate, "origins"), index, origin) {
        const char *host = json_string_value(origin) + strlen("https://");
        bool is_wild = text_starts(host, "*.");
        json_auto_t *selection = json_pack(
            "{so s{s{sO*} s{sO*}}}", "pattern",
            json_sprintf("https://%s%s%s", is_wild ? "[*.]" : "", host + (is_wild ? 2 : 0),
                         url_split(json_span(origin)).port.len ? "" : ":443"),
            "filter", "SUBJECT", "CN", json_at(certificate, "subject"), "ISSUER", "CN",
            json_at(certificate, "issuer"));
        AUTO_FREE char *written = json_compact(selection);
        json_array_append_new(selections, json_string(written));
    }
}

/* While any host is blocked for extensions, chrome.debugger attaches to nothing. */
char *arguments_browser_policies(const struct launch_settings *settings) {
    json_auto_t *selections = json_array();
    for (size_t i = 0; i < json_array_size(settings->client_certificates); i++)
        add_selections(selections, json_array_get(settings->client_certificates, i));
    AUTO_FREE char *written = json_compact(selections);
    return memory_format(
        "{\"AutoSelectCertificateForUrls\": %s,"
        "\"URLBlocklist\": [\"file://*\", \"view-source:*\", \"chrome://*\", \"devtools://*\"],"
        "\"ExtensionSettings\": {\"*\": {\"runtime_blocked_hosts\": [\"*://blocked.invalid\"]}},"
        "\"BrowserSignin\": 0, \"SyncDisabled\": true, \"SafeBrowsingProtectionLevel\": 0,"
        "\"PasswordManagerEnabled\": false, \"AutofillAddressEnabled\": false,"
        "\"AutofillCreditCardEnabled\": false, \"TranslateEnabled\": false,"
        "\"SpellcheckEnabled\": false, \"SearchSuggestEnabled\": false,"
        "\"DefaultSearchProviderEnabled\": false, \"NetworkPredictionOptions\": 2,"
        "\"ComponentUpdatesEnabled\": false, \"BrowserNetworkTimeQueriesEnabled\": false,"
        "\"MetricsReportingEnabled\": false, \"DnsOverHttpsMode\": \"off\","
        "\"NewTabPageLocation\": \"about:blank\", \"BackgroundModeEnabled\": false}",
        written);
}
