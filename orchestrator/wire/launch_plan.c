#include "orchestrator/wire/launch_plan.h"

#include "base/memory.h"
#include "base/schema_struct.h"

#define EMULATION_SLOWDOWN 8
#define EXTENSION(member) .into = SCHEMA_MEMBER(struct launch_extension, member)
#define PLAN(member) .into = SCHEMA_MEMBER(struct launch_plan, member)

static const struct schema extension_fields[] = {
    {"name", SCHEMA_TEXT, EXTENSION(name)},
    {"sha256", SCHEMA_TEXT, EXTENSION(sha256)},
    {"title", SCHEMA_TEXT, EXTENSION(title)},
    {"version", SCHEMA_TEXT, EXTENSION(version)},
    {"drive", SCHEMA_BOOLEAN, EXTENSION(drive)},
    {"worker", SCHEMA_BOOLEAN, EXTENSION(has_worker)},
    {"ruleSets", SCHEMA_BOOLEAN, EXTENSION(has_rule_sets)},
    {"descriptor", SCHEMA_INTEGER, EXTENSION(descriptor), .min = -1, .fallback = -1},
    {0},
};

static const struct schema profile_fields[] = {
    {"identity", SCHEMA_TEXT, PLAN(settings.profile.identity)},
    {"context", SCHEMA_TEXT, PLAN(settings.profile.context)},
    {"version", SCHEMA_INTEGER, PLAN(settings.profile.version)},
    {"siteId", SCHEMA_TEXT, PLAN(settings.profile.site_id.hex)},
    {0},
};

static const struct schema vm_fields[] = {
    {"memoryMb", SCHEMA_INTEGER, PLAN(settings.vm_memory_mb)},
    {"qemu", SCHEMA_TEXT, PLAN(vm.qemu)},
    {"kernel", SCHEMA_TEXT, PLAN(vm.kernel)},
    {"modules", SCHEMA_TEXT, PLAN(vm.modules)},
    {"kvmGroup", SCHEMA_INTEGER, PLAN(vm.kvm_group)},
    {"emulated", SCHEMA_BOOLEAN, PLAN(vm.is_emulated)},
    {0},
};

static const struct schema plan_fields[] = {
    {"isolation", SCHEMA_TEXT, PLAN(settings.isolation), .choices = isolation_names},
    {"vm", SCHEMA_OBJECT, .fields = vm_fields},
    {"engine", SCHEMA_TEXT, PLAN(settings.engine), .choices = browser_engine_names},
    {"width", SCHEMA_INTEGER, PLAN(settings.viewport.width)},
    {"height", SCHEMA_INTEGER, PLAN(settings.viewport.height)},
    {"locale", SCHEMA_TEXT, PLAN(settings.locale)},
    {"userAgent", SCHEMA_TEXT, PLAN(settings.user_agent)},
    {"timezone", SCHEMA_TEXT, PLAN(settings.timezone), .fallback_text = "UTC"},
    {"video", SCHEMA_BOOLEAN, PLAN(settings.video), .fallback = true},
    {"webgl", SCHEMA_BOOLEAN, PLAN(settings.webgl), .fallback = true},
    {"identity", SCHEMA_TEXT, PLAN(settings.identity)},
    {"profile", SCHEMA_OBJECT, .fields = profile_fields,
     .given = SCHEMA_MEMBER(struct launch_plan, settings.has_profile)},
    {"bubblewrap", SCHEMA_TEXT, PLAN(bubblewrap)},
    {"chromium", SCHEMA_TEXT, PLAN(chromium)},
    {"certutil", SCHEMA_TEXT, PLAN(certutil)},
    {"uid", SCHEMA_INTEGER, PLAN(uid)},
    {"mergeMemory", SCHEMA_BOOLEAN, PLAN(merge_memory)},
    {"connectToken", SCHEMA_TEXT, PLAN(connect_token)},
    {"memoryEvents", SCHEMA_INTEGER, PLAN(memory_events_fd), .min = -1, .fallback = -1},
    {"safeguards", SCHEMA_BOOLEAN, PLAN(try_safeguards)},
    {0},
};

static const struct schema extension_schema = {.type = SCHEMA_OBJECT, .fields = extension_fields};
static const struct schema plan_schema = {.type = SCHEMA_OBJECT, .fields = plan_fields};

static void add_certificates(struct launch_settings *settings, const char *pem) {
    AUTO_FREE char *before = settings->ca_certificates;
    settings->ca_certificates = memory_format("%s%s", before ?: "", pem ?: "");
}

void launch_settings_init(struct launch_settings *settings, const struct policy *policy,
                          const struct viewport *viewport) {
    const struct browser_policy *browser = &policy->browser;
    *settings = (struct launch_settings){.engine = browser->engine,
                                         .isolation = browser->isolation,
                                         .viewport = viewport ? *viewport : browser->viewport,
                                         .video = policy->recording.video,
                                         .webgl = browser->webgl};
    if (browser->isolation == ISOLATION_VM)
        settings->vm_memory_mb = policy->limits.memory_mb;
    TEXT_SET(settings->locale, browser->locale);
    TEXT_SET(settings->user_agent, browser->user_agent);
    TEXT_SET(settings->timezone, browser->timezone);
    for (size_t i = 0; i < browser->ca_certificates.count; i++)
        add_certificates(settings, browser->ca_certificates.items[i]);
}

static bool read_extensions(struct launch_settings *settings, const json_t *records,
                            struct error *err) {
    if (json_array_size(records) > EXTENSION_MAX_COUNT)
        return error_set(err, ERR_CONFLICT, "the identity has too many extensions; remove one");
    settings->extension_count = json_array_size(records);
    for (size_t i = 0; i < settings->extension_count; i++) {
        const json_t *record = json_array_get(records, i);
        struct launch_extension *extension = &settings->extensions[i];
        schema_fill(&extension_schema, record, extension);
        extension->uses_debugger = json_lists(json_object_get(record, "permissions"), "debugger");
    }
    return true;
}

bool launch_settings_add_extensions(struct launch_settings *settings, const char *identity,
                                    const json_t *records, struct error *err) {
    if (json_array_size(records))
        TEXT_SET(settings->identity, identity);
    return read_extensions(settings, records, err);
}

void launch_settings_add_client_certificate(struct launch_settings *settings, json_t *packed,
                                            struct span stored) {
    AUTO_FREE char *origins = json_compact(json_at(packed, "origins"));
    AUTO_FREE char *all = memory_format("%s %s %.*s", settings->client_certificates_id.hex, origins,
                                        (int)stored.len, stored.data);
    settings->client_certificates_id = crypto_digest(span_of(all));
    if (!settings->client_certificates)
        settings->client_certificates = json_array();
    json_array_append_new(settings->client_certificates, packed);
}

void launch_settings_copy(struct launch_settings *to, const struct launch_settings *from) {
    *to = *from;
    to->client_certificates = json_deep_copy(from->client_certificates);
    if (from->ca_certificates)
        to->ca_certificates = memory_text(from->ca_certificates);
}

void launch_settings_clear(struct launch_settings *settings) {
    free(settings->ca_certificates);
    json_decref(settings->client_certificates);
    sodium_memzero(settings, sizeof *settings);
}

static bool have_same_browser(const struct launch_settings *a, const struct launch_settings *b) {
    if (a->engine != b->engine || a->video != b->video || a->webgl != b->webgl)
        return false;
    if (a->isolation != b->isolation || a->vm_memory_mb != b->vm_memory_mb)
        return false;
    if (a->viewport.width != b->viewport.width || a->viewport.height != b->viewport.height)
        return false;
    if (!text_equals(a->locale, b->locale) || !text_equals(a->timezone, b->timezone))
        return false;
    if (!text_equals(a->client_certificates_id.hex, b->client_certificates_id.hex))
        return false;
    return text_equals(a->user_agent, b->user_agent) &&
           text_equals(a->ca_certificates ?: "", b->ca_certificates ?: "");
}

/* The other members of an extension come from its package, which the hash identifies. */
static bool have_same_extensions(const struct launch_settings *a, const struct launch_settings *b) {
    if (a->extension_count != b->extension_count || !text_equals(a->identity, b->identity))
        return false;
    for (size_t i = 0; i < a->extension_count; i++) {
        const struct launch_extension *one = &a->extensions[i], *other = &b->extensions[i];
        if (!text_equals(one->name, other->name) || !text_equals(one->sha256, other->sha256) ||
            one->drive != other->drive)
            return false;
    }
    return true;
}

static bool have_same_profile(const struct launch_settings *a, const struct launch_settings *b) {
    const struct launch_profile *one = &a->profile, *other = &b->profile;
    if (!a->has_profile || !b->has_profile)
        return a->has_profile == b->has_profile;
    if (!text_equals(one->identity, other->identity) || !text_equals(one->context, other->context))
        return false;
    return one->version == other->version && text_equals(one->site_id.hex, other->site_id.hex);
}

bool launch_settings_equal(const struct launch_settings *a, const struct launch_settings *b) {
    return have_same_browser(a, b) && have_same_extensions(a, b) && have_same_profile(a, b);
}

json_t *launch_plan_to_json(const struct launch_plan *plan) {
    const struct launch_settings *settings = &plan->settings;
    json_t *json = schema_dump(&plan_schema, plan);
    if (settings->ca_certificates)
        json_put(json, "caCertificates", json_pack("[s]", settings->ca_certificates));
    json_object_set(json, "clientCertificates", settings->client_certificates);
    if (settings->has_profile)
        json_put(json, "profile.siteKey", vault_key_to_json(&settings->profile.site_key));
    if (settings->extension_count)
        json_put(json, "extensions", json_array());
    for (size_t i = 0; i < settings->extension_count; i++)
        json_array_append_new(json_object_get(json, "extensions"),
                              schema_dump(&extension_schema, &settings->extensions[i]));
    return json;
}

bool launch_plan_from_json(const json_t *json, struct launch_plan *plan, struct error *err) {
    struct launch_settings *settings = &plan->settings;
    *plan = (struct launch_plan){0};
    schema_fill(&plan_schema, json, plan);
    size_t index;
    json_t *pem;
    json_array_foreach (json_object_get(json, "caCertificates"), index, pem)
        add_certificates(settings, json_string_value(pem));
    settings->client_certificates = json_deep_copy(json_at(json, "clientCertificates"));
    if (plan->bubblewrap[0] != '/' || plan->chromium[0] != '/')
        return error_set(err, ERR_INVALID, "the launch plan lacks the path of a program");
    if (settings->has_profile &&
        !vault_key_from_json(json_at(json, "profile.siteKey"), &settings->profile.site_key))
        return error_set(err, ERR_INVALID, "the launch plan lacks the key of its site data");
    return read_extensions(settings, json_object_get(json, "extensions"), err);
}

int64_t launch_plan_patience(const struct launch_plan *plan, int64_t usual_ms) {
    return usual_ms * (plan->vm.is_emulated ? EMULATION_SLOWDOWN : 1);
}

void launch_plan_clear(struct launch_plan *plan) {
    launch_settings_clear(&plan->settings);
}
