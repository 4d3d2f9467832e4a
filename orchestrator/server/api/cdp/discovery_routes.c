#include "orchestrator/server/api/cdp/discovery.h"
#include "orchestrator/server/api/cdp/protocol.h"

const struct route discovery_routes[] = {
    {"GET", "/json/protocol", NO_KEY, protocol_reply, NULL},
    {"GET", "/json/version", NO_KEY | KEY_IN_URL, discovery_version_for_either, NULL},
    {"GET", "/json", NO_KEY | KEY_IN_URL, discovery_list, NULL},
    {"GET", "/json/list", NO_KEY | KEY_IN_URL, discovery_list, NULL},
    {"PUT", "/json/new", NO_KEY | KEY_IN_URL, discovery_new, NULL},
    {"GET", "/json/activate/*", NO_KEY | KEY_IN_URL, discovery_activate, NULL},
    {"GET", "/json/close/*", NO_KEY | KEY_IN_URL, discovery_close, NULL},
    {"GET", "/devtools/browser/*/json/protocol", NO_KEY, protocol_reply, NULL},
    {"GET", "/devtools/browser/*/json/version", NO_KEY, discovery_version, NULL},
    {"GET", "/devtools/browser/*/json", NO_KEY, discovery_list, NULL},
    {"GET", "/devtools/browser/*/json/list", NO_KEY, discovery_list, NULL},
    {"PUT", "/devtools/browser/*/json/new", NO_KEY, discovery_new, NULL},
    {"GET", "/devtools/browser/*/json/activate/*", NO_KEY, discovery_activate, NULL},
    {"GET", "/devtools/browser/*/json/close/*", NO_KEY, discovery_close, NULL},
    {"GET", "/connect/json/version", DRIVERS | KEY_IN_URL, discovery_version_for_key, NULL},
    {"GET", "/chromium/json/version", DRIVERS | KEY_IN_URL, discovery_version_for_key, NULL},
    {"GET", "/chrome/json/version", DRIVERS | KEY_IN_URL, discovery_version_for_key, NULL},
    {0},
};
