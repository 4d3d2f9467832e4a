/* The upload route. It takes a file from the server (MESSAGE_UPLOAD), has it checked, and puts it
 * on the browser's disk, where a client can then give it to a page (attachments.h). */
#pragma once
#include "orchestrator/session/core/server_channel.h"
#include "orchestrator/session/files/attachments.h"

struct upload_staging;
extern const struct part upload_staging_part;

struct upload_staging *upload_staging_new(struct session *session, struct server_channel *server,
                                          struct file_log *log, struct upload_checker *checker,
                                          struct attachments *attachments);
