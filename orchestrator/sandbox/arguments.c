#include "orchestrator/sandbox/arguments.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/gate/gate.h"
#include "orchestrator/sandbox/inside/layout.h"
#include "orchestrator/sandbox/mounts.h"
#include "orchestrator/sandbox/tier.h"

#define FULL_ENGINE_TOOLBAR_PIXELS 87
#define LANE(address) "socks5://" address ":" SANDBOX_GATE_PORT_TEXT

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
    ADD(arguments, "--disable-gpu-watchdog"); /* it would take standby for a hang */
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

static void add_programs(json_t *arguments, const struct launch_plan *plan) {
    const struct tier *tier = tier_of(plan);
    int fd = SANDBOX_FD_PROGRAMS;
    for (const struct tier_program *program = tier->programs; program->name; program++)
        mounts_add_copy(arguments, fd++, "", program->path);
    if (plan->runs_probe)
        mounts_add_copy(arguments, fd, tier->browser_root, SANDBOX_PROBE);
}

json_t *arguments_for(const struct launch_plan *plan, const char *extensions) {
    const struct tier *tier = tier_of(plan);
    json_t *arguments = json_array();
    /* Each by name: --unshare-all would go on without a user or cgroup namespace. */
    ADD(arguments, plan->bubblewrap, "--unshare-user", "--unshare-pid", "--unshare-net",
        "--unshare-ipc", "--unshare-uts", "--unshare-cgroup", "--hostname", "sandbox", "--cap-drop",
        "ALL", "--new-session", "--die-with-parent", "--clearenv", "--setenv", "HOME", SANDBOX_HOME,
        "--setenv", "TZ", plan->settings.timezone, "--as-pid-1");
    AUTO_FREE char *locale =
        memory_text(plan->settings.locale[0] ? plan->settings.locale : "en-US");
    for (char *dash = locale; (dash = strchr(dash, '-'));)
        *dash = '_';
    /* Without a UTF-8 locale, Chromium drops file names that are not ASCII. */
    ADD(arguments, "--setenv", "LANGUAGE", locale, "--setenv", "LC_ALL", "C.UTF-8");
    if (plan->merge_memory)
        ADD(arguments, "--setenv", SANDBOX_MERGE_MEMORY, "1");

    ADD(arguments, "--proc", "/proc", "--dev", "/dev");
    mounts_add_libraries(arguments, "");
    mounts_add_scratch(arguments);
    mounts_add_extensions(arguments, plan, extensions);
    mounts_add_certificate_tools(arguments, plan);
    if (tier->add_mounts)
        tier->add_mounts(arguments, plan);
    mounts_add_browser(arguments, plan, tier->browser_root);
    mounts_add_copy(arguments, SANDBOX_FD_FILTER, "", SANDBOX_FILTER);
    add_programs(arguments, plan);
    ADD(arguments, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", SANDBOX_TMP);

    ADD(arguments, SANDBOX_INIT);
    if (tier->add_starter)
        tier->add_starter(arguments, plan);
    if (plan->runs_probe)
        ADD(arguments, SANDBOX_PROBE);
    else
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
