/* Files that a script builds and gives to a page. Once a page has one, it can send it in ways that
 * no request shows as a file, such as base64 in JSON or a WebSocket's message. So these are judged
 * on their way in: Playwright's as the relay carries them, and others where page_files.js holds the
 * event that brings them. */
#pragma once
#include "orchestrator/session/session.h"

#define PAGE_FILES_BYTE_LIMIT ((size_t)128 << 20) /* for the files of one event */

struct page_files *page_files_new(struct session *session);
void page_files_free(struct page_files *files);

/* Whether a Runtime.callFunctionOn has to go through page_files_call. */
bool page_files_diverts(const struct page_files *files, const struct cdp_command *command);
void page_files_call(struct session *session, const struct cdp_command *command,
                     struct cdp_ticket *ticket);
/* For a DOM.setFileInputFiles that was refused. */
void page_files_note_refusal(struct page_files *files, const struct cdp_command *command,
                             const struct error *why);
/* For the script's report {question, files: [{name, data}]} from a context of the host's. */
void page_files_reported(struct page_files *files, const char *cdp_session, int64_t context,
                         const json_t *report);

int64_t page_files_largest(const struct page_files *files); /* -1 if none was accepted */
