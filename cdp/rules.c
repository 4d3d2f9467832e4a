#include "cdp/rules.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "cdp/passed.h"

#include <ctype.h>

/* The start of `url` as Chromium's parser sees it, in lower case. */
static void cleaned_start(struct span url, char *out, size_t size) {
    size_t len = 0;
    for (size_t i = 0; i < url.len && len + 1 < size; i++) {
        unsigned char c = (unsigned char)url.data[i];
        if (c == '\t' || c == '\n' || c == '\r' || (c <= ' ' && !len))
            continue;
        out[len++] = (char)(c ? tolower(c) : ' ');
    }
    out[len] = '\0';
}

static bool starts_with_any(const char *text, const char *const *prefixes) {
    while (*prefixes && !text_starts(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

bool cdp_url_may_open(struct span url) {
    static const char *const open[] = {"http:",     "https:",       "data:",        "blob:http",
                                       "blob:null", "about:blank#", "about:blank?", NULL};
    char start[16];
    cleaned_start(url, start, sizeof start);
    return text_equals(start, "about:blank") || starts_with_any(start, open);
}

bool cdp_url_check_typed(json_t *address, struct error *err) {
    struct span text = span_trim(json_span(address));
    struct url url = url_split(text);
    const char *scheme = "";
    if (!cdp_url_may_open(text)) {
        bool has_bad_port = url.port.data && !url_port(&url);
        if (url.scheme.data || !url.host.len || has_bad_port || span_contains(url.host, " "))
            return error_set(
                err, ERR_INVALID,
                "must be a web address, such as example.com or http://localhost:3000/");
        scheme = span_equals_nocase(url.host, "localhost") ? "http://" : "https://";
    }
    AUTO_FREE char *whole = memory_format("%s%.*s", scheme, (int)text.len, text.data);
    return json_string_set(address, whole) == 0;
}

bool cdp_url_is_internal(const char *url) {
    static const char *const harmless[] = {"about:srcdoc", "chrome-error:", "filesystem:http",
                                           "javascript:", NULL};
    return *url && !cdp_url_may_open(span_of(url)) && !starts_with_any(url, harmless) &&
           !text_equals(url, ":"); /* a frame that has committed nothing yet */
}

static bool check_url(json_t *params, struct error *err) {
    struct span url = json_span(json_object_get(params, "url"));
    return !url.len || cdp_url_may_open(url) || error_set(err, ERR_DENIED, CDP_URL_WHY);
}

static bool check_web_url(json_t *params, struct error *err) {
    struct span url = json_span(json_object_get(params, "url"));
    return span_starts(url, "http://") || span_starts(url, "https://") ||
           error_set(err, ERR_DENIED, "only http: and https: URLs may be loaded");
}

/* The session decides which extensions' pages may be opened, and whether a tab may be hidden. */
static bool check_page_url(json_t *params, struct error *err) {
    return span_starts(json_span(json_object_get(params, "url")), CDP_EXTENSION_SCHEME) ||
           check_url(params, err);
}

static bool check_new_target(json_t *params, struct error *err) {
    if (json_bool_or(params, "enableBeginFrameControl", false))
        return error_set(err, ERR_DENIED,
                         "such a tab could not be recorded; leave out enableBeginFrameControl");
    if (!json_string_length(json_object_get(params, "url")))
        json_object_set_new(params, "url", json_string("about:blank"));
    return check_page_url(params, err);
}

static bool check_new_context(json_t *params, struct error *err) {
    static const char *const fields[] = {"proxyServer", "proxyBypassList",
                                         "originsWithUniversalNetworkAccess"};
    for (size_t i = 0; i < COUNT(fields); i++) {
        const json_t *value = json_object_get(params, fields[i]);
        if (json_string_length(value) || json_array_size(value))
            return error_set(err, ERR_DENIED,
                             "%s would go round the identity's network policy; leave it out",
                             fields[i]);
    }
    json_object_clear(params); /* disposeOnDetach too: the relay disposes, on a clean close only */
    return true;
}

/* Without flat sessions, commands would travel inside other commands, unchecked. */
static bool check_flat(json_t *params, struct error *err) {
    if (json_is_false(json_object_get(params, "autoAttach")))
        json_object_set_new(params, "flatten", json_true());
    return json_bool_or(params, "flatten", false) ||
           error_set(err, ERR_DENIED, "only flat sessions are supported; pass \"flatten\": true");
}

#define CERTIFICATES_WHY                                                                           \
    "certificate errors cannot be ignored; add the site's authority to browser.caCertificates in " \
    "the identity's policy"

static bool check_certificates(json_t *params, struct error *err) {
    return json_is_false(json_object_get(params, "ignore")) ||
           json_is_false(json_object_get(params, "override")) ||
           error_set(err, ERR_DENIED, CERTIFICATES_WHY);
}

static bool check_ignore(json_t *params, struct error *err) {
    json_object_del(params, "override");
    return check_certificates(params, err);
}

static bool check_override(json_t *params, struct error *err) {
    json_object_del(params, "ignore");
    return check_certificates(params, err);
}

static bool lists_only_open_urls(struct span list) {
    while (list.data) {
        for (struct span line = span_cut(&list, '\n'); line.data;) {
            struct span url = span_cut(&line, '\r');
            if (url.len && url.data[0] != '#' && !cdp_url_may_open(url))
                return false;
        }
    }
    return true;
}

/* If no page takes a drop, Chromium opens its addresses in new tabs, or else its files as file:
 * pages. So this gives every drop of files a harmless address. */
static bool check_drag(json_t *params, struct error *err) {
    json_t *items = json_at(params, "data.items");
    bool has_files = json_array_size(json_at(params, "data.files")) > 0;
    for (size_t i = json_array_size(items); i-- > 0;) {
        json_t *item = json_array_get(items, i);
        if (!strcasestr(json_text_or(item, "mimeType", ""), "uri-list"))
            continue;
        if (!lists_only_open_urls(json_span(json_at(item, "data"))))
            return error_set(err, ERR_DENIED, CDP_URL_WHY);
        if (has_files)
            json_array_remove(items, i);
    }
    if (has_files)
        json_array_append_new(
            items, json_pack("{ss ss}", "mimeType", "text/uri-list", "data", "about:blank"));
    return true;
}

/* Chromium would ignore all input to the tab, a person's too. */
static bool check_input_is_taken(json_t *params, struct error *err) {
    return json_is_false(json_object_get(params, "ignore")) ||
           error_set(err, ERR_DENIED, "it would lock out a person who takes over");
}

#define CHECK(methods, check) \
    { methods, CDP_CHECK, check, NULL }
#define LOCAL(methods) \
    { methods, CDP_LOCAL, NULL, NULL }
#define REFUSE(methods, why) \
    { methods, CDP_REFUSE, NULL, why }

#define UNCHECKED "it would open a way to the browser that Vitrine cannot check or log"
#define NETWORK "it would reach the network around the identity's policy"
#define FILES "it would load or install programs or files in the browser"
#define OBSERVER "it would reach or stop the script that reports clicks and typing to the log"

// clang-format off
static const struct cdp_rule rules[] = {
    CHECK("Page.navigate", check_page_url), /* the gate cannot see file: or chrome: URLs */
    CHECK("Fetch.continueRequest", check_url),
    CHECK("Fetch.continueResponse", NULL),
    CHECK("DOM.setFileInputFiles", NULL),
    CHECK("Input.dispatchDragEvent", check_drag),
    CHECK("Input.setIgnoreInputEvents", check_input_is_taken),
    CHECK("Security.setIgnoreCertificateErrors", check_ignore),
    CHECK("Security.setOverrideCertificateErrors", check_override),
    REFUSE("Security.handleCertificateError", CERTIFICATES_WHY),
    CHECK("Fetch.continueWithAuth", NULL),
    {"Network.loadNetworkResource", CDP_LOCAL, check_web_url, NULL},
    REFUSE("Network.continueInterceptedRequest Network.setRequestInterception",
           "use the Fetch domain"),
    REFUSE("HeapProfiler.addInspectedHeapObject HeapProfiler.getObjectByHeapObjectId "
           "Memory.forciblyPurgeJavaScriptMemory",
           OBSERVER),
    REFUSE("Page.addCompilationCache",
           "it would replace a site's script unseen; use Fetch.fulfillRequest"),
    LOCAL("Page.setDownloadBehavior"),
    LOCAL("Emulation.setTouchEmulationEnabled"),

    CHECK("Target.attachToTarget", check_flat),
    CHECK("Target.setAutoAttach", check_flat),
    CHECK("Target.createBrowserContext", check_new_context),
    CHECK("Target.createTarget", check_new_target),
    CHECK("Target.activateTarget", NULL),
    CHECK("Target.detachFromTarget", NULL),
    CHECK("Target.disposeBrowserContext", NULL),
    REFUSE("Target.exposeDevToolsProtocol", UNCHECKED),
    REFUSE("Target.openDevTools", UNCHECKED),
    REFUSE("Target.sendMessageToTarget", "attach with \"flatten\": true, and send a sessionId"),
    REFUSE("Target.setRemoteLocations", NETWORK),

    LOCAL("Browser.close"), LOCAL("Browser.setDownloadBehavior"),
    REFUSE("Browser.crash Browser.crashGpuProcess",
           "it would cut the recording short; use Browser.close"),
    REFUSE("Browser.addMockCamera Browser.addPrivacySandboxEnrollmentOverride "
           "Browser.executeBrowserCommand Browser.getBrowserCommandLine Browser.setDockTile",
           "the browser's own settings and pages are closed to clients"),

    LOCAL("Vitrine.getSession"), LOCAL("Vitrine.annotate"),
    LOCAL("Vitrine.checkpoint"), LOCAL("Vitrine.fillSecret"),
    LOCAL("Vitrine.requestHandoff"), LOCAL("Vitrine.beginTool"),

    REFUSE("Cast.enable Cast.disable Cast.setSinkToUse Cast.startDesktopMirroring "
           "Cast.startTabMirroring Cast.stopCasting Tethering.bind Tethering.unbind",
           NETWORK),
    LOCAL("Extensions.getExtensions"),
    REFUSE("Extensions.triggerAction Extensions.loadUnpacked Extensions.uninstall "
           "Extensions.getStorageItems Extensions.removeStorageItems "
           "Extensions.clearStorageItems Extensions.setStorageItems",
           "only an admin gives an identity its extensions, with `vitrine extension install`; add "
           "--drive for one that a client works through"),
    REFUSE("PWA.getOsAppState PWA.install PWA.uninstall PWA.launch PWA.launchFilesInApp "
           "PWA.openCurrentPageInApp PWA.changeAppUserSettings",
           FILES),
    REFUSE("HeadlessExperimental.beginFrame HeadlessExperimental.disable "
           "HeadlessExperimental.enable",
           "a tab whose frames a client controls could not be recorded"),
};
// clang-format on

const struct cdp_rule *cdp_rule_for(const char *method) {
    static const struct cdp_rule passed = {.action = CDP_PASS};
    static const struct cdp_rule undecided =
        REFUSE(NULL, "it is not among the methods that Vitrine has a rule for; see docs/cdp.md");
    for (size_t i = 0; i < COUNT(rules); i++)
        if (text_has_word(rules[i].methods, method))
            return &rules[i];
    return cdp_is_passed(method) ? &passed : &undecided;
}
