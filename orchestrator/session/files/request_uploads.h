/* Checks the files in a request's body against the policy's `uploads`. */
#pragma once
#include "orchestrator/session/files/attachments.h"
#include "orchestrator/session/files/page_files.h"

struct request_uploads;
extern const struct part request_uploads_part;
extern const struct request_handler request_uploads_requests;

struct request_uploads *request_uploads_new(struct session *session, struct upload_checker *checker,
                                            const struct attachments *attachments,
                                            const struct page_files *page_files);
