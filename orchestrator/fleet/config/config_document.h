/* settings.json in the bucket. It holds the config of store/config_edits.h, and besides:
 *
 *   formatVersion
 *   signingKey   the newest public key
 *   packages     by SHA-256: what bucket_put_file said of each package that an extension names
 *   imports      by instance: the single servers that came in; see fleet/import/import_config.h
 *
 * The admin key is not among its keys, because it comes from the fleet's secrets. Every call
 * blocks, and all but the first suit any thread. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/data/fleet_secrets.h"
#include "orchestrator/fleet/nodes/node.h"
#include "orchestrator/store/config_edits.h"

/* Reads the document at a node's start, and records there a signing key that the secrets have
 * rotated to. Only a node that `may_found` it writes one where there is none. */
bool config_document_join(const struct node *node, const struct fleet_secrets *secrets,
                          struct audit_log *audit, bool may_found, struct signed_document *document,
                          struct error *err);

bool config_document_read(const struct node *node, struct signed_document *document,
                          struct error *err);
/* `package` is from bucket_put_file if the change installs an extension, and otherwise NULL. */
bool config_document_edit(const struct node *node, config_edit_fn *edit,
                          const struct config_change *change, json_t *package,
                          struct signed_document *document, struct error *err);

/* For an import, which may come before the first node. The first leaves `document` empty if there
 * is none, and the second founds it then. */
bool config_document_read_if_founded(const struct node *node, struct signed_document *document,
                                     struct error *err);
bool config_document_change(const struct node *node,
                            bool (*edit)(void *user, json_t *content, struct error *err),
                            void *user, struct signed_document *document, struct error *err);
