/* This server as a member of its fleet: its name, and its way to the bucket. Only the last field
 * changes after node_open, so any thread may read the others. */
#pragma once
#include "orchestrator/data/data_folder.h"
#include "orchestrator/data/settings.h"
#include "orchestrator/s3/signed_document.h"
#include "orchestrator/tls/fleet_certificate.h"

#include <uv.h>

#define NODE_NAME_SIZE 32

struct node {
    uv_loop_t *loop;
    const struct fleet_settings *settings;
    const struct data_folder *data;
    struct bucket *bucket;
    struct document_store documents;
    struct fleet_certificate *certificate; /* for calling other nodes */
    char name[NODE_NAME_SIZE];
    /* Names the data folder, so a node that comes back with an empty disk has another. */
    char instance[17];
    bool is_new; /* this process made the instance */
    /* How much of its audit log the node has sent. The heartbeat tells the others. */
    _Atomic int64_t audit_sent_bytes;
};

/* Checks the bucket, and enrols the data folder if it is new. Keeps its arguments. Blocks. */
struct node *node_open(uv_loop_t *loop, const struct settings *settings,
                       const struct data_folder *data, struct error *err);

struct digest node_mac(const struct node *node, const char *purpose, struct span content);

/* A session's id begins with the name of its node. True if `id` names another node than this. */
bool node_owns_elsewhere(const struct node *node, const char *id, char owner[NODE_NAME_SIZE]);
