#include "orchestrator/fleet/import/fleet_import.h"

#include "base/memory.h"
#include "orchestrator/fleet/config/config_document.h"
#include "orchestrator/fleet/import/import_config.h"
#include "orchestrator/fleet/import/import_evidence.h"
#include "orchestrator/fleet/import/import_profiles.h"
#include "orchestrator/fleet/records/audit_segment.h"
#include "orchestrator/s3/bucket_check.h"
#include "recorder/evidence/audit_check.h"

/* Returns the plan of import_config.h, which is empty for a repeat. */
static json_t *prepare(struct import_job *job, struct error *err) {
    const json_t *entry = import_config_entry(job->config, job->source);
    job->is_repeat = json_at(entry, "finishedAt");
    if (job->is_repeat) {
        json_object_update(job->renamed, json_at(entry, "renamed"));
        json_object_set(job->report, "importedAt", json_at(entry, "finishedAt"));
        return json_object();
    }
    AUTO_FREE struct fleet_secrets *secrets = fleet_secrets_read(job->node->settings->secrets, err);
    json_auto_t *plan = secrets ? import_config_plan(job, secrets->admin_key, err) : NULL;
    if (!plan || !import_config_check(job, plan, err) || !import_profiles_check(job, err))
        return NULL;
    return json_incref(plan);
}

/* Damaged evidence is copied as it is, because it is all that there is. */
static bool check_evidence(const struct import_job *job, struct error *err) {
    json_auto_t *report = audit_check(job->source->data.path, &job->source->trust, NULL, err);
    json_object_set(job->report, "problems", json_at(report, "problems"));
    return report != NULL;
}

static bool copy(struct import_job *job, const json_t *plan, struct signed_document *config,
                 struct error *err) {
    if (!import_config_begin(job, plan, config, err))
        return false;
    job->config = config->content;
    if (job->is_repeat)
        return import_evidence_copy(job, err);
    json_object_update_new(job->report,
                           json_pack("{sI sI}", "identities",
                                     (json_int_t)json_object_size(json_at(plan, "identities")),
                                     "keys", (json_int_t)json_object_size(json_at(plan, "keys"))));
    return import_profiles_copy(job, err) && import_evidence_copy(job, err) &&
           import_config_finish(job, plan, err);
}

static bool run(struct import_job *job, struct error *err) {
    AUTO_DOCUMENT struct signed_document config = {0};
    if (!bucket_check(job->node->bucket, err) ||
        !config_document_read_if_founded(job->node, &config, err))
        return error_prefix(err, "nothing was changed");
    job->config = config.content;
    json_auto_t *plan = prepare(job, err);
    if (!plan || !check_evidence(job, err))
        return error_prefix(err, "nothing was changed");
    return copy(job, plan, &config, err) ||
           error_prefix(err, "the import has not finished, so run it again");
}

json_t *fleet_import(const struct fleet_settings *fleet, const char *path, json_t *renamed,
                     struct error *err) {
    static struct bucket *bucket; /* lasts as long as the process */
    struct data_folder keys = {.fd = -1};
    if (!data_folder_read_keys(&keys, fleet->secrets, err))
        return NULL;
    bucket = bucket_new(fleet->bucket, fleet->endpoint, err);
    if (!bucket)
        return NULL;
    const struct node node = {.settings = fleet,
                              .data = &keys,
                              .bucket = bucket,
                              .documents = {.bucket = bucket, .key = &keys.mac_key}};
    __attribute__((cleanup(source_close))) struct source source;
    if (!source_open(&source, path, err))
        return NULL;
    json_auto_t *report = json_pack("{si si si si si si ss ss s[]}", "identities", 0, "keys", 0,
                                    "profiles", 0, "sessions", 0, "kept", 0, "missing", 0, "node",
                                    AUDIT_IMPORTED_NODE, "instance", source.instance, "warnings");
    struct import_job job = {
        .node = &node, .source = &source, .renamed = renamed, .report = report};
    return run(&job, err) ? json_incref(report) : NULL;
}
